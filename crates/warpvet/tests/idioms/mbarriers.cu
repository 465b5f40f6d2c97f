// Bulk and tensor copies that complete on mbarriers.
#include <cuda.h>

using Barrier = unsigned long long;
__device__ unsigned shared(const void *p) { return __cvta_generic_to_shared(p); }
__device__ void init(Barrier *b, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(b)), "r"(count));
}
__device__ void arrive(Barrier *b) { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(b))); }
__device__ void expect(Barrier *b, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(b)), "r"(bytes));
}
__device__ void await(Barrier *b, int parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
                 ::"r"(shared(b)), "r"(parity));
}
__device__ void load(void *to, const void *from, int bytes, Barrier *b) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(b)));
}
__device__ void load_box(void *to, const CUtensorMap *map, int x, Barrier *b) {
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];"
                 ::"r"(shared(to)), "l"(map), "r"(x), "r"(shared(b)));
}
__device__ void store_box(const CUtensorMap *map, int x, const void *from) {
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];"
                 ::"l"(map), "r"(x), "r"(shared(from)));
    asm volatile("cp.async.bulk.commit_group;");
    asm volatile("cp.async.bulk.wait_group.read 0;");
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(x) >= 64 && len(y) >= 64
__global__ void once(const int *x, int *y) {
    __shared__ alignas(16) int s[64];
    __shared__ Barrier full;
    if (threadIdx.x == 0) init(&full, 1);
    __syncthreads();
    if (threadIdx.x == 0) { expect(&full, 256); load(s, x, 256, &full); }
    await(&full, 0);
    y[threadIdx.x] = s[63 - threadIdx.x];
}
// FAILS IF `await(&full, 0)` BECOMES `await(&full, 1)`
// FAILS IF `await(&full, 0)` BECOMES `if (threadIdx.x < 32) await(&full, 0)`
// FAILS IF `__syncthreads();` BECOMES `__syncwarp();`
// FAILS IF `expect(&full, 256); load(s, x, 256` BECOMES `expect(&full, 128); load(s, x, 128`
// FAILS IF `expect(&full, 256)` BECOMES `arrive(&full)`
// FAILS IF `init(&full, 1)` BECOMES `init(&full, 2)`

//@ requires blockDim.x == 64 && gridDim.x == 1 && n <= 1000 && len(x) >= 64 * n && len(y) >= 64
__global__ void one_stage(const unsigned *x, unsigned *y, int n) {
    __shared__ alignas(16) unsigned s[64];
    __shared__ Barrier full;
    if (threadIdx.x == 0) init(&full, 1);
    __syncthreads();
    unsigned sum = 0;
    for (int i = 0, phase = 0; i < n; i++, phase ^= 1) {
        if (threadIdx.x == 0) { expect(&full, 256); load(s, x + 64 * i, 256, &full); }
        await(&full, phase);
        sum += s[63 - threadIdx.x];
        __syncthreads(); // read
    }
    y[threadIdx.x] = sum;
}
// FAILS IF `phase ^= 1` BECOMES `phase = 0`
// FAILS IF `__syncthreads(); // read` BECOMES `__syncwarp();`

//@ requires blockDim.x == 64 && gridDim.x == 1 && 0 < n && n <= 1000 && len(x) >= 64 * n && len(y) >= 64
__global__ void prefetched(const unsigned *x, unsigned *y, int n) {
    __shared__ alignas(16) unsigned s[2][64];
    __shared__ Barrier full[2];
    if (threadIdx.x == 0) { init(&full[0], 1); init(&full[1], 1); }
    __syncthreads();
    if (threadIdx.x == 0) { expect(&full[0], 256); load(s[0], x, 256, &full[0]); }
    unsigned sum = 0;
    for (int i = 0; i < n; i++) {
        int next = (i + 1) % 2;
        if (threadIdx.x == 0 && i + 1 < n) { expect(&full[next], 256); load(s[next], x + 64 * (i + 1), 256, &full[next]); }
        await(&full[i % 2], i / 2 % 2);
        sum += s[i % 2][63 - threadIdx.x];
        __syncthreads();
    }
    y[threadIdx.x] = sum;
}
// FAILS IF `sum += s[i % 2]` BECOMES `sum += s[next]`
// FAILS IF `i / 2 % 2` BECOMES `0`

//@ requires blockDim.x == 96 && gridDim.x == 1 && n <= 1000 && len(x) >= 64 * n && len(y) >= 64
__global__ void specialised(const unsigned *x, unsigned *y, int n) {
    __shared__ alignas(16) unsigned s[3][64];
    __shared__ Barrier full[3], empty[3];
    if (threadIdx.x == 0)
        for (int k = 0; k < 3; k++) { init(&full[k], 1); init(&empty[k], 2); }
    __syncthreads();
    int stage = 0, phase = 0;
    if (threadIdx.x == 64) {
        for (int i = 0; i < n; i++) {
            await(&empty[stage], phase ^ 1);
            expect(&full[stage], 256);
            load(s[stage], x + 64 * i, 256, &full[stage]);
            if (++stage == 3) { stage = 0; phase ^= 1; }
        }
    } else if (threadIdx.x < 64) {
        unsigned sum = 0;
        for (int i = 0; i < n; i++) {
            await(&full[stage], phase);
            sum += s[stage][63 - threadIdx.x];
            __syncwarp();
            if (threadIdx.x % 32 == 0) arrive(&empty[stage]);
            if (++stage == 3) { stage = 0; phase ^= 1; }
        }
        y[threadIdx.x] = sum;
    }
}
// FAILS IF `__syncwarp();` BECOMES `;`
// FAILS IF `init(&empty[k], 2)` BECOMES `init(&empty[k], 1)`
// FAILS IF `await(&empty[stage], phase ^ 1);` BECOMES `;`

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void hand_over(int *y) {
    __shared__ int s[32];
    __shared__ Barrier full;
    if (threadIdx.x == 0) init(&full, 32);
    __syncthreads();
    if (threadIdx.x >= 32) {
        await(&full, 0);
        y[threadIdx.x] = s[63 - threadIdx.x];
    } else {
        s[threadIdx.x] = 1; arrive(&full);
    }
}
// FAILS IF `s[threadIdx.x] = 1; arrive(&full);` BECOMES `arrive(&full); s[threadIdx.x] = 1;`
// FAILS IF `s[threadIdx.x] = 1;` BECOMES `if (threadIdx.x > 0) s[threadIdx.x] = 1;`

//@ requires blockDim.x == 64 && gridDim.x <= 1000 && box_bytes(out) == 64 * sizeof(int)
__global__ void boxes(const __grid_constant__ CUtensorMap in, const CUtensorMap *out) {
    __shared__ alignas(128) unsigned s[64], t[64];
    __shared__ Barrier full;
    if (threadIdx.x == 0) init(&full, 1);
    __syncthreads();
    if (threadIdx.x == 0) { expect(&full, 256); load_box(s, &in, 64 * blockIdx.x, &full); }
    await(&full, 0);
    t[threadIdx.x] = s[63 - threadIdx.x] + 1;
    __syncthreads(); // written
    if (threadIdx.x == 0) store_box(out, 64 * blockIdx.x, t);
}
// FAILS IF `expect(&full, 256)` BECOMES `expect(&full, 512)`
// FAILS IF `== 64 * sizeof` BECOMES `== 68 * sizeof`
// FAILS IF `__syncthreads(); // written` BECOMES `;`
// FAILS IF `t[threadIdx.x] =` BECOMES `if (threadIdx.x > 0) t[threadIdx.x] =`
