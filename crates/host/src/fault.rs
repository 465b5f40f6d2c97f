use warpvet_ir::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault<S> {
    pub kind: Kind,
    pub site: S,
    pub message: String,
    /// Earlier calls that explain it, each with a note such as "allocated here".
    pub related: Vec<(S, &'static str)>,
    /// Which of a launch's accesses has the fault.
    pub access: Option<usize>,
    /// False if it rests on bytes that an access may or may not touch. It is then only a lead.
    pub is_certain: bool,
}

impl<S: Clone> Fault<S> {
    pub fn new(kind: Kind, site: &S, message: String) -> Self {
        let site = site.clone();
        Fault { kind, site, message, related: Vec::new(), access: None, is_certain: true }
    }

    pub fn with(mut self, site: &S, note: &'static str) -> Self {
        self.related.push((site.clone(), note));
        self
    }

    pub(crate) fn certain_if(self, is_certain: bool) -> Self {
        Fault { is_certain, ..self }
    }
}
