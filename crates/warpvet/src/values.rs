//! The values that flags and `warpvet.toml` share. Each is validated as it is parsed.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use serde::Deserialize;
use warpvet_ir::device::{DEVICES, Device};
use warpvet_ir::{Kind, Kinds};

pub fn kind(name: &str) -> Result<Kind, String> {
    name.parse().map_err(|_| {
        let names: Vec<&str> = Kinds::all().iter().map(Into::into).collect();
        format!("`{name}` is no kind of check; the kinds are {}", names.join(", "))
    })
}

/// Lets serde and clap use one parser for a value that is a string in both.
macro_rules! parsed_from_text {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
parsed_from_text!(KindName, Pattern, DeviceName);

#[derive(Clone, Copy)]
pub struct KindName(pub Kind);

impl FromStr for KindName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        kind(name).map(KindName)
    }
}

/// `a,b` for just these kinds, or `+a,-b` for changes to a set.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Checks {
    only: Option<Kinds>,
    added: Kinds,
    removed: Kinds,
}

impl Checks {
    pub fn apply(self, kinds: Kinds) -> Kinds {
        (self.only.unwrap_or(kinds) | self.added) - self.removed
    }
}

impl FromStr for Checks {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut checks = Checks::default();
        for item in list.split(',').map(str::trim) {
            match item.split_at_checked(1) {
                Some(("+", name)) => checks.added |= kind(name)?,
                Some(("-", name)) => checks.removed |= kind(name)?,
                _ => *checks.only.get_or_insert_default() |= kind(item)?,
            }
        }
        Ok(checks)
    }
}

/// A list, as in a launch file, or the flag's one string.
impl TryFrom<toml::Value> for Checks {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let items: Option<Vec<&str>> =
            one_or_more(&value).iter().map(toml::Value::as_str).collect();
        items.ok_or("expected kinds of check, in a string or a list")?.join(",").parse()
    }
}

fn one_or_more(value: &toml::Value) -> &[toml::Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

#[derive(Clone)]
pub struct Pattern(pub regex::Regex);

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(pattern: &str) -> Result<Self, regex::Error> {
        pattern.parse().map(Pattern)
    }
}

/// One profile, or none for `portable`.
#[derive(Clone, Copy)]
pub struct DeviceName(pub Option<&'static Device>);

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name == "portable" {
            return Ok(DeviceName(None));
        }
        Device::named(name).map(|device| DeviceName(Some(device))).ok_or_else(|| {
            let names: Vec<_> = DEVICES.iter().map(|device| device.name).collect();
            format!(
                "`{name}` is no known device; the devices are {} and portable",
                names.join(", ")
            )
        })
    }
}

/// The three sizes of a block or grid. Those that were left out are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Shape(pub [u32; 3]);

impl Shape {
    fn new(sizes: Option<Vec<u32>>) -> Result<Self, String> {
        let sizes = sizes.filter(|sizes| (1..=3).contains(&sizes.len()) && !sizes.contains(&0));
        let sizes = sizes.ok_or("expected one to three whole numbers, each at least 1")?;
        Ok(Shape([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))))
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        Shape::new(list.split(',').map(|size| size.trim().parse().ok()).collect())
    }
}

impl TryFrom<toml::Value> for Shape {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let sizes = one_or_more(&value);
        Shape::new(sizes.iter().map(|size| size.as_integer()?.try_into().ok()).collect())
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        // The upper limit keeps deadlines from overflowing the clock.
        let is_sensible = seconds > 0.0 && seconds <= 1e9;
        let duration = is_sensible.then(|| Seconds(Duration::from_secs_f64(seconds)));
        duration.ok_or_else(|| "expected a number of seconds above 0 and at most 1e9".into())
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(seconds: &str) -> Result<Self, String> {
        seconds.parse().unwrap_or(f64::NAN).try_into()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FormatName {
    #[default]
    Text,
    Json,
    Sarif,
    Html,
}

impl FormatName {
    /// The one that is `chosen`, or else the one that the name of `file` ends in, or else text.
    pub fn of(chosen: Option<Self>, file: Option<&Path>) -> Self {
        let by_name = || Self::from_str(file?.extension()?.to_str()?, true).ok();
        chosen.or_else(by_name).unwrap_or_default()
    }
}

/// `2/8` is the second of eight parts.
#[derive(Clone, Copy)]
pub struct ShardName {
    pub index: u32,
    pub count: u32,
}

impl FromStr for ShardName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let numbers = numbers.filter(|&(index, count)| (1..=count).contains(&index));
        let (index, count) = numbers.ok_or("expected I/N, with I from 1 to N")?;
        Ok(ShardName { index, count })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    /// Anything that is neither proved nor waived
    #[default]
    Undecided,
    /// Only a fault that was reproduced
    Failed,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_replace_or_change_a_set() {
        let apply = |list: &str| list.parse::<Checks>().unwrap().apply(Kind::defaults());
        assert_eq!(apply("data-race, misaligned"), Kind::DataRace | Kind::Misaligned);
        let changed = (Kind::defaults() | Kind::UnsignedWrap) - Kind::DataRace;
        assert_eq!(apply("+unsigned-wrap,-data-race"), changed);
        let list = Checks::try_from(toml::Value::from(vec!["+unsigned-wrap", "-data-race"]));
        assert_eq!(list.unwrap().apply(Kind::defaults()), changed);
    }

    #[test]
    fn shapes_are_padded_with_ones() {
        assert_eq!("16, 8".parse(), Ok(Shape([16, 8, 1])));
        for bad in ["", "0", "1,2,3,4", "-1", "4294967296", "16x16"] {
            assert!(bad.parse::<Shape>().is_err(), "{bad}");
        }
    }
}
