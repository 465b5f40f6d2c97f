//! A TOML value that knows its key and its place, so that every complaint can name both.

use std::fmt::Display;

use toml::de::{DeTable, DeValue};

pub struct Mistake {
    /// In bytes from the start of the file.
    pub offset: Option<usize>,
    pub message: String,
}

#[derive(Clone)]
pub struct Node<'t> {
    pub value: &'t DeValue<'t>,
    /// As in `args.x.set[1].at`. The root's is empty.
    key: String,
    offset: Option<usize>,
}

pub fn with_root<T>(
    text: &str,
    read: impl FnOnce(&Node) -> Result<T, Mistake>,
) -> Result<T, Mistake> {
    let table = DeTable::parse(text).map_err(|error| Mistake {
        offset: error.span().map(|span| span.start),
        message: format!("this is not TOML: {}", error.message()),
    })?;
    read(&Node { value: &DeValue::Table(table.into_inner()), key: String::new(), offset: None })
}

impl<'t> Node<'t> {
    /// `complaint` goes on from the key: "must be a string".
    pub fn mistake(&self, complaint: impl Display) -> Mistake {
        let subject =
            if self.key.is_empty() { "the file".to_owned() } else { format!("`{}`", self.key) };
        Mistake { offset: self.offset, message: format!("{subject} {complaint}") }
    }

    fn child(&self, name: &str, value: &'t toml::Spanned<DeValue<'t>>) -> Node<'t> {
        let key =
            if self.key.is_empty() { name.to_owned() } else { format!("{}.{name}", self.key) };
        Node { value: value.get_ref(), key, offset: Some(value.span().start) }
    }

    pub fn get(&self, name: &str) -> Option<Node<'t>> {
        self.value.as_table()?.get(name).map(|value| self.child(name, value))
    }

    pub fn need(&self, name: &str) -> Result<Node<'t>, Mistake> {
        self.get(name).ok_or_else(|| self.mistake(format!("has no `{name}`")))
    }

    /// The one of these keys that the table has, if any.
    pub fn one_of<'k>(&self, names: &[&'k str]) -> Result<Option<(&'k str, Node<'t>)>, Mistake> {
        let mut found = names.iter().filter_map(|&name| Some((name, self.get(name)?)));
        match (found.next(), found.next()) {
            (Some((first, _)), Some((_, second))) => {
                Err(second.mistake(format!("cannot be used with `{first}`")))
            }
            (only, _) => Ok(only),
        }
    }

    pub fn entries(&self) -> Result<Vec<(&'t str, Node<'t>)>, Mistake> {
        let table = self.value.as_table().ok_or_else(|| self.mistake("must be a table"))?;
        let entries = table.iter().map(|(name, value)| (name.get_ref().as_ref(), value));
        Ok(entries.map(|(name, value)| (name, self.child(name, value))).collect())
    }

    pub fn allow_only(&self, names: &[&str]) -> Result<(), Mistake> {
        match self.entries()?.into_iter().find(|(name, _)| !names.contains(name)) {
            Some((_, node)) => {
                Err(node.mistake(format!("is not known; the keys here are {}", names.join(", "))))
            }
            None => Ok(()),
        }
    }

    /// Reads each item of a list.
    pub fn each<T>(
        &self,
        mut read: impl FnMut(&Node<'t>) -> Result<T, Mistake>,
    ) -> Result<Vec<T>, Mistake> {
        let items = self.value.as_array().ok_or_else(|| self.mistake("must be a list"))?;
        let items = items.iter().enumerate().map(|(index, item)| {
            let key = format!("{}[{index}]", self.key);
            read(&Node { value: item.get_ref(), key, offset: Some(item.span().start) })
        });
        items.collect()
    }

    pub fn string(&self) -> Result<&'t str, Mistake> {
        self.value.as_str().ok_or_else(|| self.mistake("must be a string"))
    }

    pub fn integer(&self) -> Option<i128> {
        let integer = self.value.as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn count(&self) -> Result<u64, Mistake> {
        let count = self.integer().and_then(|integer| integer.try_into().ok());
        count.ok_or_else(|| self.mistake("must be a whole number, 0 or more"))
    }
}
