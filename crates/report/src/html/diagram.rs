//! Pictures of faults.

use maud::{Markup, html};
use warpvet_ir::diagram::{Cells, Diagram, Flow, Step, Touch};

pub(super) fn render(diagram: &Diagram) -> Markup {
    match diagram {
        Diagram::Cells(cells) => grid(cells),
        Diagram::Flow(flow) => path(flow),
    }
}

/// A row for each thread, and a column for each cell that some thread touches or that borders one.
fn grid(cells: &Cells) -> Markup {
    let mut columns: Vec<i64> = (cells.touches.iter())
        .flat_map(|touch| [touch.cell.saturating_sub(1), touch.cell, touch.cell.saturating_add(1)])
        .collect();
    columns.sort();
    columns.dedup();
    let is_inside = |cell: i64| u64::try_from(cell).is_ok_and(|cell| cell < cells.length);
    columns.retain(|&cell| is_inside(cell) || cells.touches.iter().any(|touch| touch.cell == cell));
    let follows_gap = |index: usize| index > 0 && columns[index - 1] + 1 != columns[index];
    html! {
        figure {
            table.cells {
                tr {
                    th { code { (cells.object) } }
                    @for (index, &cell) in columns.iter().enumerate() {
                        @if follows_gap(index) { th { "…" } }
                        th.outside[!is_inside(cell)] { (cell) }
                    }
                }
                @for row in cells.touches.chunk_by(|a, b| a.thread == b.thread) {
                    tr {
                        th { (row[0].thread) }
                        @for (index, &cell) in columns.iter().enumerate() {
                            @if follows_gap(index) { th {} }
                            td.outside[!is_inside(cell)] {
                                @for touch in row.iter().filter(|touch| touch.cell == cell) { (dot(touch)) }
                            }
                        }
                    }
                }
            }
            figcaption {
                "R is a read and W a write. Red is the fault."
                @if !columns.iter().all(|&cell| is_inside(cell)) {
                    " Striped cells are outside " code { (cells.object) } "."
                }
            }
        }
    }
}

fn dot(touch: &Touch) -> Markup {
    html! { span.touch.faulty[touch.is_faulty] { (if touch.writes { "W" } else { "R" }) } }
}

fn path(flow: &Flow) -> Markup {
    html! {
        figure.flow {
            @if !flow.inputs.is_empty() {
                div { @for input in &flow.inputs { (step(input, false)) } }
                span.arrow { "→" }
            }
            (step(&flow.origin, true))
            @if let Some(fate) = &flow.fate { span.arrow { "→" } (step(fate, true)) }
        }
    }
}

fn step(Step { line, text }: &Step, is_faulty: bool) -> Markup {
    html! {
        div.step.faulty[is_faulty] {
            @if let Some(line) = line { small { "line " (line) } }
            (text)
        }
    }
}
