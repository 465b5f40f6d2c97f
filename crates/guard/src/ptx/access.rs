//! The memory accesses that guards understand.

use warpvet_ir::{Scope, Space};

use super::{Arg, Step};

/// What a step does at one of its addresses.
#[derive(Clone, Debug)]
pub struct Access<'a> {
    /// The position of the address among the step's operands.
    pub operand: usize,
    /// `None` for a generic address.
    pub space: Option<Space>,
    /// The size of the whole, which is also its alignment.
    pub bytes: u64,
    /// The size of each of its elements.
    pub element: u64,
    pub reads: bool,
    pub writes: bool,
    pub atomic: Option<Scope>,
    pub is_volatile: bool,
    /// The operands that are stored or loaded, one for each element, if they are that simple.
    pub values: &'a [Arg],
    /// For a matrix's rows: how many of a warp's lanes name one.
    pub lanes: Option<u32>,
    /// For the source of `cp.async`: how many bytes are read, or a predicate that none are.
    pub limit: Option<&'a Arg>,
}

impl Access<'_> {
    /// Its scope, if it counts as atomic in `space`.
    pub fn scope_in(&self, space: Space) -> Option<Scope> {
        self.atomic.or((self.is_volatile && space == Space::Global).then_some(Scope::System))
    }

    /// As in "thread 3 ... at offset 12".
    pub fn action(&self) -> String {
        let verb = match (self.reads, self.writes) {
            (true, true) => "updates",
            (true, false) => "reads",
            _ => "writes",
        };
        format!("{verb} {} byte{}", self.bytes, if self.bytes == 1 { "" } else { "s" })
    }
}

impl Step {
    /// Reads come before writes. Empty if it has no access, or one that is not understood.
    pub fn accesses(&self) -> Vec<Access<'_>> {
        let accesses = self.decode().unwrap_or_default();
        let is_plain = |access: &Access| self.args[access.operand].address().is_some();
        if accesses.iter().all(is_plain) { accesses } else { Vec::new() }
    }

    fn decode(&self) -> Option<Vec<Access<'_>>> {
        if self.modifiers.iter().any(|word| word.starts_with("param") || word == "shared::cluster")
        {
            return None;
        }
        let space = self.modifiers.iter().find_map(|word| match word.as_str() {
            "global" => Some(Space::Global),
            "const" => Some(Space::Constant),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" => Some(Space::Private),
            _ => None,
        });
        let scopes = [("cta", Scope::Block), ("sys", Scope::System)];
        let scope = scopes.into_iter().find(|scope| self.has(scope.0)).map(|scope| scope.1);
        let is_atomic = self.is(&["atom", "red"])
            || ["relaxed", "acquire", "release"].iter().any(|order| self.has(order));
        let read = Access {
            operand: 1,
            space,
            bytes: 16,
            element: 16,
            reads: true,
            writes: false,
            atomic: is_atomic.then(|| scope.unwrap_or(Scope::Device)),
            is_volatile: self.has("volatile"),
            values: &[],
            lanes: None,
            limit: None,
        };
        let write = Access { operand: 0, reads: false, writes: true, ..read.clone() };
        let count = |prefix| {
            self.modifiers.iter().find_map(|word| word.strip_prefix(prefix)?.parse::<u32>().ok())
        };
        let sized = |access, values: Option<usize>| {
            let element = u64::from(self.types().next()?.1 / 8).max(1);
            let bytes = element * u64::from(count('v').unwrap_or(1));
            let values = values.map_or(&[][..], |operand| self.args[operand].items());
            let is_simple = values.len() as u64 * element == bytes && element <= 8;
            let values = if is_simple { values } else { &[] };
            Some(vec![Access { element, bytes, values, ..access }])
        };
        let rows = || count('x').filter(|_| self.has("m8n8")).map(|tiles| 8 * tiles);
        match (self.opcode.as_str(), &self.args[..]) {
            (_, [] | [_]) => None,
            ("ld" | "ldu", _) => sized(read, Some(0)),
            ("st", _) if !self.has("async") && !self.has("bulk") => sized(write, Some(1)),
            ("atom", _) => sized(Access { writes: true, ..read }, None),
            ("red", _) if !self.has("async") => sized(Access { reads: true, ..write }, None),
            ("ldmatrix", _) => Some(vec![Access { lanes: Some(rows()?), ..read }]),
            ("stmatrix", _) => Some(vec![Access { lanes: Some(rows()?), ..write }]),
            ("cp", [_, _, Arg::Int(bytes @ (4 | 8 | 16)), rest @ ..]) if !self.has("bulk") => {
                let (bytes, element) = (*bytes as u64, *bytes as u64);
                let limit = rest.first().filter(|_| rest.len() > self.has("L2::cache_hint").into());
                let read = Access { space: Some(Space::Global), bytes, element, limit, ..read };
                Some(vec![read, Access { bytes, element, ..write }])
            }
            _ => None,
        }
    }
}
