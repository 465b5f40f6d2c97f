//! The nodes of graphs whose parameters differ from the driver's.

use std::ffi::c_int;

use super::memory::Plan;
use super::{enter, kernels};
use crate::cuda::{Handle, KernelNode};
use crate::stand_in::{Done, take};

type Nodes = *const Handle;

fn kernel(params: *const KernelNode) -> Done<KernelNode> {
    let node = take(params)?;
    Ok(KernelNode { function: kernels::function(node.function)?, ..node })
}

fn add_kernel(
    out: *mut Handle,
    graph: Handle,
    after: (Nodes, usize),
    params: *const KernelNode,
) -> Done {
    let node = kernel(params)?;
    cu!(cuGraphAddKernelNode(out, graph, after.0, after.1, &raw const node))
}

fn add_copy(out: *mut Handle, graph: Handle, after: (Nodes, usize), plan: Plan) -> Done {
    let copy = plan.for_driver()?;
    cu!(cuGraphAddMemcpyNode(out, graph, after.0, after.1, &raw const copy))
}

/// `params` is a node's type, and then the parameters for it.
fn add_any(out: *mut Handle, graph: Handle, after: (Nodes, usize), params: *mut c_int) -> Done {
    match take(params)? {
        0 => add_kernel(out, graph, after, params.wrapping_add(4).cast()),
        1 => add_copy(out, graph, after, take(params.wrapping_add(8).cast())?),
        _ => cu!(cuGraphAddNode_v2(out, graph, after.0, 0usize, after.1, params)),
    }
}

/// With no instance, the graph's own node.
fn set_copy(instance: Option<Handle>, node: Handle, plan: Plan) -> Done {
    let copy = plan.for_driver()?;
    match instance {
        Some(it) => cu!(cuGraphExecMemcpyNodeSetParams(it, node, &raw const copy, 0usize)),
        None => cu!(cuGraphMemcpyNodeSetParams(node, &raw const copy)),
    }
}

entries! { enter;
    cudaGraphAddKernelNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const KernelNode) {
        add_kernel(out, graph, (after, count), params)
    }
    cudaGraphKernelNodeSetParams(node: Handle, params: *const KernelNode) {
        let params = kernel(params)?;
        cu!(cuGraphKernelNodeSetParams(node, &raw const params))
    }
    cudaGraphExecKernelNodeSetParams(instance: Handle, node: Handle, params: *const KernelNode) {
        let params = kernel(params)?;
        cu!(cuGraphExecKernelNodeSetParams(instance, node, &raw const params))
    }
    cudaGraphAddMemcpyNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, plan: *const Plan) {
        add_copy(out, graph, (after, count), take(plan)?)
    }
    cudaGraphAddMemcpyNode1D(
        out: *mut Handle, graph: Handle, after: Nodes, count: usize, to: u64, from: u64, bytes: u64,
        kind: c_int
    ) {
        add_copy(out, graph, (after, count), Plan::linear(to, from, bytes, kind))
    }
    cudaGraphAddMemcpyNodeToSymbol(
        out: *mut Handle, graph: Handle, after: Nodes, count: usize, shadow: usize, from: u64,
        bytes: u64, offset: u64, kind: c_int
    ) {
        let plan = Plan::to_symbol(shadow, from, [bytes, offset], kind)?;
        add_copy(out, graph, (after, count), plan)
    }
    cudaGraphAddMemcpyNodeFromSymbol(
        out: *mut Handle, graph: Handle, after: Nodes, count: usize, to: u64, shadow: usize,
        bytes: u64, offset: u64, kind: c_int
    ) {
        let plan = Plan::from_symbol(to, shadow, [bytes, offset], kind)?;
        add_copy(out, graph, (after, count), plan)
    }
    cudaGraphMemcpyNodeSetParams(node: Handle, plan: *const Plan) {
        set_copy(None, node, take(plan)?)
    }
    cudaGraphMemcpyNodeSetParams1D(node: Handle, to: u64, from: u64, bytes: u64, kind: c_int) {
        set_copy(None, node, Plan::linear(to, from, bytes, kind))
    }
    cudaGraphExecMemcpyNodeSetParams(instance: Handle, node: Handle, plan: *const Plan) {
        set_copy(Some(instance), node, take(plan)?)
    }
    cudaGraphExecMemcpyNodeSetParams1D
    (instance: Handle, node: Handle, to: u64, from: u64, bytes: u64, kind: c_int) {
        set_copy(Some(instance), node, Plan::linear(to, from, bytes, kind))
    }
    cudaGraphAddNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *mut c_int) {
        add_any(out, graph, (after, count), params)
    }
    cudaGraphAddNode_v2
    (out: *mut Handle, graph: Handle, after: Nodes, _edges: usize, count: usize, params: *mut c_int) {
        add_any(out, graph, (after, count), params)
    }
}
