// Pointers that a kernel loads: from inputs, from variables and from its own tables.

//@ requires blockDim.x == 64 && gridDim.x <= 1000 && 0 < n && n <= 100000
//@ requires len(rows) >= gridDim.x
//@ requires forall k in 0..gridDim.x: len(rows[k]) >= n
__global__ void past_the_row(float **rows, int n) {
    float *row = rows[blockIdx.x];
    for (int i = threadIdx.x; i <= n; i += blockDim.x) row[i] *= 0.5f; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(rows) >= gridDim.x
//@ requires forall k in 0..gridDim.x: len(rows[k]) >= 32
__global__ void two_blocks_to_a_row(int **rows) {
    rows[blockIdx.x / 2][threadIdx.x] = blockIdx.x; // FAULT: data-race
}

struct Item { int n; const int *from; int *to; };

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(items) >= gridDim.x
//@ requires forall k in 0..gridDim.x: len(items[k].from) >= 32 && len(items[k].to) >= 16
__global__ void the_other_field(Item *items) {
    items[blockIdx.x].to[threadIdx.x] = items[blockIdx.x].from[threadIdx.x]; // FAULT: out-of-bounds
}

__device__ int *scratch;

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(scratch) >= 31
__global__ void short_scratch() { scratch[threadIdx.x] = 0; } // FAULT: out-of-bounds

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(rows) >= gridDim.x
//@ requires forall k in 0..gridDim.x: rows[k] == nullptr || len(rows[k]) >= 32
__global__ void untested_null(int **rows) {
    rows[blockIdx.x][threadIdx.x] = 0; // FAULT: out-of-bounds
}

struct Table { int *data[4]; int size[4]; };

//@ requires blockDim.x == 32 && gridDim.x == 4
//@ requires forall k in 0..4: len(t.data[k]) >= t.size[k]
__global__ void the_first_size(Table t) {
    if ((int)threadIdx.x < t.size[0]) t.data[blockIdx.x][threadIdx.x] = 0; // FAULT: out-of-bounds
}

__device__ int first(int) { return 0; }
__device__ int end(int n) { return n; }

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 8
__global__ void function_table(int *y, unsigned which) {
    int (*const pick[2])(int) = {first, end};
    y[pick[which % 2](8)] = 0; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 64
__global__ void by_space(int *y, bool near) {
    __shared__ int tile[32];
    int *p = near ? tile : y;
    p[threadIdx.x + (__isGlobal(p) ? 0 : 32)] = 0; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 32 && len(z) == 16
__global__ void two_stashed_pointers(int *y, int *z, bool other) {
    __shared__ int *row;
    if (threadIdx.x == 0) row = y;
    if (threadIdx.x == 0 && other) row = z;
    __syncthreads();
    row[threadIdx.x] = 0; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(rows) == 1 && len(rows[0]) >= 8 && len(y) == 1
__global__ void overwritten(int **rows, int *y, int k) {
    if (k == 0) rows[k] = y;
    rows[0][7] = 0; // FAULT: out-of-bounds
}
