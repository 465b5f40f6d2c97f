//! What a picture of a fault shows.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Diagram {
    Cells(Cells),
    Flow(Flow),
}

/// The elements of one object that the threads of a race or an overrun, and their neighbours, touch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cells {
    pub object: String,
    pub length: u64,
    /// In the order of the threads.
    pub touches: Vec<Touch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    pub thread: String,
    pub cell: i64,
    pub writes: bool,
    pub is_faulty: bool,
}

/// Where a faulty float came from, and where it went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    pub inputs: Vec<Step>,
    pub origin: Step,
    pub fate: Option<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub line: Option<u32>,
    pub text: String,
}
