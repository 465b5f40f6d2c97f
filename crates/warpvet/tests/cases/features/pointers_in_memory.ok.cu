// Pointers that a kernel loads: from inputs, from variables and from its own tables.

//@ requires blockDim.x == 64 && gridDim.x <= 1000 && 0 <= n && n <= 100000
//@ requires len(rows) >= gridDim.x
//@ requires forall k in 0..gridDim.x: len(rows[k]) >= n
__global__ void scale_rows(float **rows, int n) {
    float *row = rows[blockIdx.x];
    for (int i = threadIdx.x; i < n; i += blockDim.x) row[i] *= 0.5f;
}

struct Item { int n; const int *from; int *to; int done; };

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(items) >= gridDim.x
//@ requires forall k in 0..gridDim.x: items[k].n <= 100000
//@ requires forall k in 0..gridDim.x: len(items[k].from) >= items[k].n && len(items[k].to) >= items[k].n
__global__ void copy_items(Item *items) {
    int n = items[blockIdx.x].n;
    for (int i = threadIdx.x; i < n; i += 32) items[blockIdx.x].to[i] = items[blockIdx.x].from[i];
    if (threadIdx.x == 0) items[blockIdx.x].done = 1;
}

struct Graph { int nodes; int *parent; int *depth; };

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(g) == 1 && len(out) >= 32
//@ requires len(g->parent) >= g->nodes && len(g->depth) >= g->nodes
//@ requires forall k in 0..g->nodes: 0 <= g->parent[k] && g->parent[k] < g->nodes
__global__ void parent_depth(const Graph *g, int *out) {
    Graph own = *g;
    if ((int)threadIdx.x < own.nodes) out[threadIdx.x] = own.depth[own.parent[threadIdx.x]];
}

__device__ int *scratch;

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(scratch) >= 32
__global__ void clear_scratch() { scratch[threadIdx.x] = 0; }

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(rows) >= gridDim.x
//@ requires forall k in 0..gridDim.x: rows[k] == nullptr || len(rows[k]) >= 32
__global__ void optional_rows(int **rows) {
    if (rows[blockIdx.x]) rows[blockIdx.x][threadIdx.x] = 0;
}

struct Table { int *data[4]; int size[4]; };

//@ requires blockDim.x == 32 && gridDim.x == 4
//@ requires forall k in 0..4: len(t.data[k]) >= t.size[k]
__global__ void table_by_value(Table t) {
    if ((int)threadIdx.x < t.size[blockIdx.x]) t.data[blockIdx.x][threadIdx.x] = 0;
}

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(a) >= 32 && len(b) >= 32
__global__ void own_table(int *a, int *b, unsigned which) {
    int *both[2] = {a, b};
    both[which % 2][threadIdx.x] = 0;
}

__device__ int first(int) { return 0; }
__device__ int last(int n) { return n - 1; }

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 8
__global__ void function_table(int *y, unsigned which) {
    int (*const pick[2])(int) = {first, last};
    y[pick[which % 2](8)] = 0;
}

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 64
__global__ void by_space(int *y, bool near) {
    __shared__ int tile[32];
    int *p = near ? tile : y;
    p[threadIdx.x + (__isShared(p) ? 0 : 32)] = 0;
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(y) >= 32 * gridDim.x
__global__ void stashed_in_shared_memory(int *y) {
    __shared__ int *row;
    if (threadIdx.x == 0) row = y + 32 * blockIdx.x;
    __syncthreads();
    row[threadIdx.x] = blockIdx.x;
}
