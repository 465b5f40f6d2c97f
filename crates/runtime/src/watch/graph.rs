//! Our own copy of each graph that the program instantiates, for `replay` to run node by node.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::null_mut;

use rustc_hash::FxHashMap;
use warpvet_host::{Event, Queue};

use super::context::failed;
use super::{Reason, Watch};
use crate::cuda::{
    Copy3d, FillNode, Handle, HostNode, KernelNode, KernelNodeV2, LaunchAttribute, Shape, call, get,
};

#[derive(Default)]
pub struct Graph {
    /// Each comes after those that it depends on.
    pub nodes: Vec<Node>,
    /// Why the driver must run it as a whole, if it must.
    pub obstacle: Option<Reason>,
    /// The model's queues for its branches.
    pub queues: Vec<Queue>,
    /// Launches of one graph run in order, on whichever streams. This marks the end of the last,
    /// for the driver and for the model.
    pub last: Option<(Handle, Event)>,
    /// The program's handles are those of the graph that it first instantiated.
    index: FxHashMap<Handle, usize>,
}

pub struct Node {
    pub work: Work,
    pub after: Vec<usize>,
    /// Which of the graph's queues it is in.
    pub branch: usize,
    pub is_enabled: bool,
}

pub enum Work {
    Kernel(KernelWork),
    Copy(Box<Copy3d>),
    Fill(FillNode),
    Host(HostNode),
    Wait(Handle),
    Record(Handle),
    /// Only on the simulator, as is the next.
    Allocate(Range<u64>),
    Free(u64),
    Nothing,
}

pub struct KernelWork {
    pub function: Handle,
    pub symbol: String,
    pub shape: Shape,
    pub attributes: Vec<LaunchAttribute>,
    pub layout: Vec<Range<u32>>,
    pub params: Vec<u8>,
}

pub enum Change<'a> {
    Kernel(KernelNode),
    Copy(&'a Copy3d),
    Fill(FillNode),
    Enabled(bool),
    Other,
}

impl Graph {
    /// A node continues the branch of one that it depends on, if no other has.
    fn push(&mut self, work: Work, after: Vec<usize>, tips: &mut Vec<usize>) -> usize {
        let index = self.nodes.len();
        let free = after.iter().find(|&&before| tips[self.nodes[before].branch] == before);
        let branch = free.map_or(tips.len(), |&before| self.nodes[before].branch);
        tips.resize(tips.len().max(branch + 1), 0);
        tips[branch] = index;
        self.nodes.push(Node { work, after, branch, is_enabled: true });
        index
    }
}

impl Watch {
    /// Also after an update, which keeps the shape of the graph.
    pub fn instantiate(&mut self, instance: Handle, source: Handle) {
        let mut graph = Graph::default();
        if let Err(reason) = self.add_nodes(&mut graph, source, None, &mut Vec::new()) {
            graph.obstacle = Some(reason);
        }
        if let Some(before) = self.graphs.remove(&instance) {
            for (node, old) in graph.nodes.iter_mut().zip(&before.nodes) {
                node.is_enabled = old.is_enabled;
            }
            graph =
                Graph { queues: before.queues, last: before.last, index: before.index, ..graph };
        }
        self.graphs.insert(instance, graph);
    }

    pub fn destroy_graph(&mut self, instance: Handle) {
        if let Some((event, _)) = self.graphs.remove(&instance).and_then(|graph| graph.last) {
            call!(self.api, cuEventDestroy_v2(event)).ok();
        }
    }

    pub fn change_node(&mut self, instance: Handle, node: Handle, change: Change) {
        let Some(mut graph) = self.graphs.remove(&instance) else { return };
        let node = graph.index.get(&node).and_then(|&index| graph.nodes.get_mut(index));
        match (node, change) {
            (Some(Node { work: Work::Kernel(work), .. }), Change::Kernel(new)) => {
                match self.kernel_work(new, work.attributes.clone()) {
                    Ok(new) => *work = new,
                    Err(reason) => graph.obstacle = Some(reason),
                }
            }
            (Some(node), Change::Copy(copy)) => node.work = Work::Copy(Box::new(*copy)),
            (Some(node), Change::Fill(fill)) => node.work = Work::Fill(fill),
            (Some(node), Change::Enabled(is_enabled)) => node.is_enabled = is_enabled,
            _ => {
                graph.obstacle = Some("its graph was changed in a way that is not followed".into())
            }
        }
        self.graphs.insert(instance, graph);
    }

    /// Adds the nodes of `source`, all after `start`, and gives their indexes.
    fn add_nodes(
        &self,
        graph: &mut Graph,
        source: Handle,
        start: Option<usize>,
        tips: &mut Vec<usize>,
    ) -> Result<Vec<usize>, Reason> {
        let (handles, edges) = self.topology(source).map_err(failed)?;
        let (mut before, mut next) =
            (vec![Vec::new(); handles.len()], vec![Vec::new(); handles.len()]);
        for (from, to) in edges {
            before[to].push(from);
            next[from].push(to);
        }
        // Of the nodes that are ready, the one that was made first goes first.
        let mut waits = Vec::from_iter(before.iter().map(Vec::len));
        let roots = (0..handles.len()).filter(|&node| waits[node] == 0);
        let mut ready = std::collections::BTreeSet::from_iter(roots);
        let mut placed = vec![0; handles.len()];
        while let Some(node) = ready.pop_first() {
            let after = before[node].iter().map(|&other| placed[other]).chain(start).collect();
            placed[node] = self.add_node(graph, handles[node], after, tips)?;
            graph.index.insert(handles[node], placed[node]);
            for &other in &next[node] {
                waits[other] -= 1;
                ready.extend((waits[other] == 0).then_some(other));
            }
        }
        Ok(placed)
    }

    /// The nodes, and the edges between their indexes.
    #[expect(clippy::type_complexity)]
    fn topology(
        &self,
        graph: Handle,
    ) -> Result<(Vec<Handle>, Vec<(usize, usize)>), crate::cuda::Error> {
        let (api, mut count) = (self.api, 0);
        call!(api, cuGraphGetNodes(graph, null_mut(), &mut count))?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            call!(api, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
        }
        call!(api, cuGraphGetEdges_v2(graph, null_mut(), null_mut(), null_mut(), &mut count))?;
        let (mut from, mut to, mut data) =
            (vec![null_mut(); count], vec![null_mut(); count], vec![0u64; count]);
        if count > 0 {
            call!(
                api,
                cuGraphGetEdges_v2(
                    graph,
                    from.as_mut_ptr(),
                    to.as_mut_ptr(),
                    data.as_mut_ptr(),
                    &mut count
                )
            )?;
        }
        let index: FxHashMap<Handle, usize> = nodes.iter().copied().zip(0..).collect();
        Ok((nodes, from.iter().zip(&to).map(|(from, to)| (index[from], index[to])).collect()))
    }

    fn add_node(
        &self,
        graph: &mut Graph,
        node: Handle,
        mut after: Vec<usize>,
        tips: &mut Vec<usize>,
    ) -> Result<usize, Reason> {
        let api = self.api;
        let kind: c_int = get!(api, cuGraphNodeGetType(node, _)).map_err(failed)?;
        if let Some(work) = self.memory_node(node) {
            return Ok(graph.push(work, after, tips));
        }
        let work = match kind {
            0 => Ok(Work::Kernel(self.read_kernel(graph, node)?)),
            1 => get!(api, cuGraphMemcpyNodeGetParams(node, _))
                .map(|copy| Work::Copy(Box::new(copy))),
            2 => get!(api, cuGraphMemsetNodeGetParams(node, _)).map(Work::Fill),
            3 => get!(api, cuGraphHostNodeGetParams(node, _)).map(Work::Host),
            4 => {
                let child = get!(api, cuGraphChildGraphNodeGetGraph(node, _)).map_err(failed)?;
                let start = graph.push(Work::Nothing, after, tips);
                after = self.add_nodes(graph, child, Some(start), tips)?;
                after.push(start);
                Ok(Work::Nothing)
            }
            5 => Ok(Work::Nothing),
            6 => get!(api, cuGraphEventWaitNodeGetEvent(node, _)).map(Work::Wait),
            7 => get!(api, cuGraphEventRecordNodeGetEvent(node, _)).map(Work::Record),
            _ => {
                let what = match kind {
                    10 | 11 => "allocates or frees memory",
                    13 => "has a conditional node",
                    _ => "has a node that waits for, or signals, something outside",
                };
                graph.obstacle = Some(format!("its graph {what}"));
                Ok(Work::Nothing)
            }
        };
        Ok(graph.push(work.map_err(failed)?, after, tips))
    }

    fn read_kernel(&self, graph: &mut Graph, node: Handle) -> Result<KernelWork, Reason> {
        let attribute = |id| {
            let mut value = [0u64; 8];
            call!(self.api, cuGraphKernelNodeGetAttribute(node, id, value.as_mut_ptr().cast()))
                .ok();
            (value[0] as u32 != 0).then_some(LaunchAttribute { id, value })
        };
        if attribute(LaunchAttribute::DEVICE_UPDATABLE).is_some() {
            graph.obstacle = Some("its graph can be changed by the device".into());
        }
        let attributes = [LaunchAttribute::COOPERATIVE, LaunchAttribute::CLUSTER].map(attribute);
        let params: KernelNodeV2 =
            get!(self.api, cuGraphKernelNodeGetParams_v2(node, _)).map_err(failed)?;
        self.kernel_work(params.flatten(), attributes.into_iter().flatten().collect())
    }

    pub(super) fn kernel_work(
        &self,
        KernelNode { function, shape, arguments }: KernelNode,
        attributes: Vec<LaunchAttribute>,
    ) -> Result<KernelWork, Reason> {
        let unknown = "its graph has a kernel whose arguments cannot be read";
        let known = self.catalog.function(self.api, function).ok_or(unknown)?;
        let layout = known.layout(self.api, function);
        let params = arguments.pack(&layout).ok_or(unknown)?.into_vec();
        Ok(KernelWork { function, symbol: known.symbol, shape, attributes, layout, params })
    }
}
