//! Graphs. `watch` copies one when it is instantiated, and runs its copy.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rustc_hash::FxHashSet;

use super::*;
use crate::cuda::{Arguments, Copy3d, Ends, FillNode, HostNode, KernelNode, KernelNodeV2};
use crate::cuda::{LaunchAttribute, Shape};
use crate::process;
use crate::stand_in::{enter, put, require, take, unsupported};

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Handle>,
}

#[derive(Clone)]
pub struct Node {
    pub after: Vec<Handle>,
    work: Work,
}

#[derive(Clone)]
pub enum Work {
    Kernel(Launch),
    Copy(Copy3d),
    Fill(FillNode),
    Host(HostNode),
    Child(Handle),
    Nothing,
    Wait(Handle),
    Record(Handle),
    Allocate(std::ops::Range<u64>),
    Free(u64),
}

#[derive(Clone)]
pub struct Launch {
    function: Handle,
    shape: Shape,
    attributes: Vec<LaunchAttribute>,
    /// The bytes that `each` points into.
    _params: std::sync::Arc<[u8]>,
    each: Vec<*mut c_void>,
}

/// The parameters of a node that allocates, after its pool's properties.
#[repr(C)]
struct AllocationNode {
    pool_and_access: [u64; 13],
    bytes: u64,
    address: u64,
}

impl Work {
    pub fn kernel(node: KernelNode, attributes: &[LaunchAttribute]) -> Done<Work> {
        let KernelNode { function, shape, arguments } = node;
        let layout = &module::code(function)?.layout;
        let params = std::sync::Arc::<[u8]>::from(&*arguments.pack(layout).ok_or(INVALID_VALUE)?);
        let each = layout.iter().map(|place| params[place.start as usize..].as_ptr() as *mut _);
        let (each, attributes) = (each.collect(), attributes.to_vec());
        Ok(Work::Kernel(Launch { function, shape, attributes, each, _params: params }))
    }

    /// An end with no address is an array, and none can have been made.
    pub fn copy([to, from]: Ends) -> Done<Work> {
        Ok(Work::Copy(Copy3d::of([to.ok_or(INVALID_VALUE)?, from.ok_or(INVALID_VALUE)?])))
    }

    /// The addresses are set aside now, and for good, since each launch of the graph has the same.
    pub fn allocation(out: *mut u64, bytes: u64) -> Done<Work> {
        require(bytes <= device::total_memory(), OUT_OF_MEMORY)?;
        let map = memmap2::MmapMut::map_anon(bytes as usize + 1).or(Err(OUT_OF_MEMORY))?;
        let address = std::mem::ManuallyDrop::new(map).as_ptr() as u64;
        put(out, address).map(|()| Work::Allocate(address..address + bytes))
    }

    fn allocation_node(params: *mut AllocationNode) -> Done<Work> {
        let params = unsafe { params.as_mut() }.ok_or(INVALID_VALUE)?;
        Work::allocation(&mut params.address, params.bytes)
    }

    /// Its `CUgraphNodeType`.
    fn kind(&self) -> c_int {
        match self {
            Work::Kernel(_) => 0,
            Work::Copy(_) => 1,
            Work::Fill(_) => 2,
            Work::Host(_) => 3,
            Work::Child(_) => 4,
            Work::Nothing => 5,
            Work::Wait(_) => 6,
            Work::Record(_) => 7,
            Work::Allocate(_) => 10,
            Work::Free(_) => 11,
        }
    }
}

pub fn work_of(node: Handle) -> Done<Work> {
    Ok(books().nodes.get(node)?.work.clone())
}

impl Books {
    pub(super) fn add_node(
        &mut self,
        graph: Handle,
        after: Vec<Handle>,
        work: Work,
    ) -> Done<Handle> {
        self.graphs.get(graph).or(Err(INVALID_VALUE))?;
        require(after.iter().all(|node| self.nodes.0.contains_key(node)), INVALID_VALUE)?;
        let node = self.nodes.add(Node { after, work });
        self.graphs.get(graph).map(|graph| graph.nodes.push(node)).map(|()| node)
    }

    fn nodes_of(&mut self, graph: Handle) -> Done<Vec<Handle>> {
        self.graphs.get(graph).map(|graph| graph.nodes.clone()).or(Err(INVALID_VALUE))
    }

    fn edges(&mut self, graph: Handle) -> Done<Vec<(Handle, Handle)>> {
        let nodes = self.nodes_of(graph)?.into_iter();
        let edges =
            nodes.flat_map(|to| self.nodes.0[&to].after.iter().map(move |&from| (from, to)));
        Ok(edges.collect())
    }

    fn clone_graph(&mut self, graph: Handle) -> Done<Handle> {
        let old = self.nodes_of(graph)?;
        let new = FxHashMap::from_iter(old.iter().map(|&node| (node, new_handle())));
        for &node in &old {
            let Node { after, work } = self.nodes.get(node)?.clone();
            let after = after.iter().filter_map(|node| new.get(node).copied()).collect();
            self.nodes.0.insert(new[&node], Node { after, work });
        }
        Ok(self.graphs.add(Graph { nodes: old.iter().map(|node| new[node]).collect() }))
    }

    /// What an instance keeps. A graph with a cycle has none.
    fn outline(&mut self, graph: Handle) -> Done<Vec<(c_int, usize)>> {
        let (all, mut placed) = (self.nodes_of(graph)?, FxHashSet::default());
        while placed.len() < all.len() {
            let before = placed.len();
            for node in &all {
                if self.nodes.0[node].after.iter().all(|other| placed.contains(other)) {
                    placed.insert(*node);
                }
            }
            require(placed.len() > before, INVALID_VALUE)?;
        }
        let nodes = all.iter().map(|node| &self.nodes.0[node]);
        Ok(nodes.map(|node| (node.work.kind(), node.after.len())).collect())
    }
}

type Nodes = *const Handle;

fn add(out: *mut Handle, graph: Handle, (after, count): (Nodes, usize), work: Work) -> Done {
    put(out, books().add_node(graph, process::slice(after, count).to_vec(), work)?)
}

fn child(graph: Handle) -> Done<Work> {
    books().clone_graph(graph).map(Work::Child)
}

fn set(node: Handle, mut work: Work) -> Done {
    let mut books = books();
    let old = &mut books.nodes.get(node)?.work;
    require(old.kind() == work.kind(), INVALID_VALUE)?;
    if let (Work::Kernel(old), Work::Kernel(new)) = (&mut *old, &mut work) {
        new.attributes = std::mem::take(&mut old.attributes);
    }
    *old = work;
    Ok(())
}

/// With no `out`, only counts them. Otherwise `count` says how many fit.
fn list(out: *mut Handle, count: *mut usize, all: impl IntoIterator<Item = Handle>) -> Done {
    let (all, room) = (Vec::from_iter(all), if out.is_null() { usize::MAX } else { take(count)? });
    for index in (0..room).take_while(|_| !out.is_null()) {
        put(out.wrapping_add(index), all.get(index).copied().unwrap_or_default())?;
    }
    put(count, all.len().min(room))
}

fn list_edges(graph: Handle, from: *mut Handle, to: *mut Handle, count: *mut usize) -> Done {
    let edges = books().edges(graph)?;
    list(from, count, edges.iter().map(|edge| edge.0))?;
    list(to, count, edges.iter().map(|edge| edge.1))
}

fn add_edges(from: Nodes, to: Nodes, count: usize) -> Done {
    let mut books = books();
    process::slice(from, count).iter().zip(process::slice(to, count)).try_for_each(
        |(&from, &to)| {
            books.nodes.get(from)?;
            let after = &mut books.nodes.get(to)?.after;
            require(!after.contains(&from), INVALID_VALUE).map(|()| after.push(from))
        },
    )
}

fn kernel_of<T>(node: Handle, work: impl FnOnce(&mut Launch) -> Done<T>) -> Done<T> {
    match &mut books().nodes.get(node)?.work {
        Work::Kernel(launch) => work(launch),
        _ => Err(INVALID_VALUE),
    }
}

fn kernel_params(node: Handle) -> Done<KernelNode> {
    kernel_of(node, |Launch { function, shape, each, .. }| {
        let arguments = Arguments { each: each.as_mut_ptr(), extra: null_mut() };
        Ok(KernelNode { function: *function, shape: *shape, arguments })
    })
}

fn update(instance: Handle, graph: Handle, result: *mut c_int) -> Done {
    const TOPOLOGY_CHANGED: c_int = 2;
    let mut books = books();
    let is_alike = books.outline(graph)? == *books.instances.get(instance)?;
    put(result, if is_alike { 0 } else { TOPOLOGY_CHANGED }).ok();
    require(is_alike, GRAPH_EXEC_UPDATE_FAILURE)
}

/// From a `CUgraphNodeParams`, whose type is followed by the parameters for it.
fn any_work(params: *mut c_int) -> Done<Work> {
    let own = params.wrapping_add(4).cast::<c_void>();
    match take(params)? {
        0 => Work::kernel(take::<KernelNodeV2>(own.cast())?.flatten(), &[]),
        1 => Work::copy(take::<Copy3d>(own.wrapping_byte_add(16).cast())?.ends()),
        2 => take(own.cast()).map(Work::Fill),
        3 => take(own.cast()).map(Work::Host),
        4 => child(take(own.cast())?),
        5 => Ok(Work::Nothing),
        6 => take(own.cast()).map(Work::Wait),
        7 => take(own.cast()).map(Work::Record),
        10 => Work::allocation_node(own.cast()),
        11 => take(own.cast()).map(Work::Free),
        kind => unsupported(&format!("a graph's node of type {kind}")),
    }
}

macro_rules! params {
    ($node:ident, $out:ident, $pattern:pat => $value:expr) => {
        if let $pattern = work_of($node)? { put($out, $value) } else { Err(INVALID_VALUE) }
    };
}

entries! { enter;
    cuGraphCreate(out: *mut Handle) {
        put(out, books().graphs.add(Graph::default()))
    }
    cuGraphClone(out: *mut Handle, graph: Handle) {
        put(out, books().clone_graph(graph)?)
    }
    cuGraphDestroy(graph: Handle) {
        let mut books = books();
        let nodes = books.graphs.remove(graph).or(Err(INVALID_VALUE))?.nodes;
        nodes.into_iter().try_for_each(|node| books.nodes.remove(node).map(drop))
    }

    cuGraphAddKernelNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const KernelNode) {
        add(out, graph, (after, count), Work::kernel(take(params)?, &[])?)
    }
    cuGraphAddKernelNode_v2
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const KernelNodeV2) {
        add(out, graph, (after, count), Work::kernel(take(params)?.flatten(), &[])?)
    }
    cuGraphAddMemcpyNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const Copy3d) {
        add(out, graph, (after, count), Work::copy(take(params)?.ends())?)
    }
    cuGraphAddMemsetNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const FillNode) {
        add(out, graph, (after, count), Work::Fill(take(params)?))
    }
    cuGraphAddHostNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *const HostNode) {
        add(out, graph, (after, count), Work::Host(take(params)?))
    }
    cuGraphAddChildGraphNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize, it: Handle) {
        add(out, graph, (after, count), child(it)?)
    }
    cuGraphAddEmptyNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize) {
        add(out, graph, (after, count), Work::Nothing)
    }
    cuGraphAddEventWaitNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize, it: Handle) {
        add(out, graph, (after, count), Work::Wait(it))
    }
    cuGraphAddEventRecordNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize, it: Handle) {
        add(out, graph, (after, count), Work::Record(it))
    }
    cuGraphAddMemAllocNode
    (out: *mut Handle, graph: Handle, after: Nodes, count: usize, params: *mut AllocationNode) {
        add(out, graph, (after, count), Work::allocation_node(params)?)
    }
    cuGraphAddMemFreeNode(out: *mut Handle, graph: Handle, after: Nodes, count: usize, at: u64) {
        add(out, graph, (after, count), Work::Free(at))
    }
    cuGraphAddNode_v2(
        out: *mut Handle, graph: Handle, after: Nodes, _edges: *mut c_void, count: usize,
        params: *mut c_int
    ) {
        add(out, graph, (after, count), any_work(params)?)
    }
    cuGraphAddDependencies(_graph: Handle, from: Nodes, to: Nodes, count: usize) {
        add_edges(from, to, count)
    }
    cuGraphAddDependencies_v2(_graph: Handle, from: Nodes, to: Nodes, _data: usize, count: usize) {
        add_edges(from, to, count)
    }

    cuGraphGetNodes(graph: Handle, out: *mut Handle, count: *mut usize) {
        list(out, count, books().nodes_of(graph)?)
    }
    cuGraphGetRootNodes(graph: Handle, out: *mut Handle, count: *mut usize) {
        let mut books = books();
        let nodes = books.nodes_of(graph)?.into_iter();
        list(out, count, nodes.filter(|node| books.nodes.0[node].after.is_empty()))
    }
    cuGraphGetEdges(graph: Handle, from: *mut Handle, to: *mut Handle, count: *mut usize) {
        list_edges(graph, from, to, count)
    }
    cuGraphGetEdges_v2
    (graph: Handle, from: *mut Handle, to: *mut Handle, data: *mut Handle, count: *mut usize) {
        list_edges(graph, from, to, count)?;
        list(data, count, vec![null_mut(); take(count)?])
    }
    cuGraphNodeGetType(node: Handle, out: *mut c_int) {
        put(out, books().nodes.get(node)?.work.kind())
    }
    cuGraphKernelNodeGetParams(node: Handle, out: *mut KernelNode) {
        put(out, kernel_params(node)?)
    }
    cuGraphKernelNodeGetParams_v2(node: Handle, out: *mut KernelNodeV2) {
        put(out, KernelNodeV2 { first: kernel_params(node)?, kernel: null_mut(), context: null_mut() })
    }
    cuGraphKernelNodeGetAttribute(node: Handle, id: c_int, out: *mut [u64; 8]) {
        kernel_of(node, |launch| {
            let known = launch.attributes.iter().rfind(|attribute| attribute.id == id);
            put(out, known.map_or([0; 8], |attribute| attribute.value))
        })
    }
    cuGraphMemcpyNodeGetParams(node: Handle, out: *mut Copy3d) {
        params!(node, out, Work::Copy(copy) => copy)
    }
    cuGraphMemsetNodeGetParams(node: Handle, out: *mut FillNode) {
        params!(node, out, Work::Fill(fill) => fill)
    }
    cuGraphHostNodeGetParams(node: Handle, out: *mut HostNode) {
        params!(node, out, Work::Host(host) => host)
    }
    cuGraphChildGraphNodeGetGraph | cuGraphEventWaitNodeGetEvent | cuGraphEventRecordNodeGetEvent
    (node: Handle, out: *mut Handle) {
        params!(node, out, Work::Child(it) | Work::Wait(it) | Work::Record(it) => it)
    }

    cuGraphKernelNodeSetParams(node: Handle, params: *const KernelNode) {
        set(node, Work::kernel(take(params)?, &[])?)
    }
    cuGraphKernelNodeSetParams_v2(node: Handle, params: *const KernelNodeV2) {
        set(node, Work::kernel(take(params)?.flatten(), &[])?)
    }
    cuGraphKernelNodeSetAttribute(node: Handle, id: c_int, value: *const [u64; 8]) {
        let attribute = LaunchAttribute { id, value: take(value)? };
        kernel_of(node, |launch| Ok(&mut launch.attributes).map(|all| all.push(attribute)))
    }
    cuGraphMemcpyNodeSetParams(node: Handle, params: *const Copy3d) {
        set(node, Work::copy(take(params)?.ends())?)
    }
    cuGraphMemsetNodeSetParams(node: Handle, params: *const FillNode) {
        set(node, Work::Fill(take(params)?))
    }
    cuGraphHostNodeSetParams(node: Handle, params: *const HostNode) {
        set(node, Work::Host(take(params)?))
    }

    cuGraphInstantiate | cuGraphInstantiate_v2 | cuGraphInstantiateWithFlags
    (out: *mut Handle, graph: Handle) {
        let mut books = books();
        let outline = books.outline(graph)?;
        put(out, books.instances.add(outline))
    }
    cuGraphExecDestroy(instance: Handle) {
        books().instances.remove(instance).map(drop).or(Err(INVALID_VALUE))
    }
    cuGraphExecUpdate(instance: Handle, graph: Handle, _node: *mut Handle, result: *mut c_int) {
        update(instance, graph, result)
    }
    cuGraphExecUpdate_v2(instance: Handle, graph: Handle, result: *mut c_int) {
        update(instance, graph, result)
    }
    cuGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams_v2 | cuGraphUpload
        | cuGraphExecMemcpyNodeSetParams | cuGraphExecMemsetNodeSetParams | cuGraphNodeSetEnabled
    (instance: Handle) {
        books().instances.get(instance).map(drop).or(Err(INVALID_VALUE))
    }
    // Only a launch that `watch` could not make comes here, and it has said why.
    cuGraphLaunch(instance: Handle, stream: Handle) {
        let mut books = books();
        books.instances.get(instance).or(Err(INVALID_VALUE))?;
        books.enqueue(stream, || Err(STREAM_CAPTURE_UNSUPPORTED)).and(Err(NOT_SUPPORTED))
    }
    cuDeviceGraphMemTrim(device: c_int) {
        device::check(device)
    }
}
