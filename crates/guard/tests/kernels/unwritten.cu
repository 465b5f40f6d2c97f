// PROVED 1 1 zeros:2 zeros:1
// FAULTY 1 1 unset:2 zeros:1
KERNEL copies(const int *p, int *out) {
    int value = p[1]; // <- uninitialized
    out[0] = value;
}

// CLEAN 1 32 unset:32 zeros:32 zeros:32
// FAULTY 1 32 unset:32 count:32 zeros:32
KERNEL selects(const float *p, const int *wanted, float *out) {
    float value = ((volatile float *)p)[threadIdx.x]; // <- uninitialized
    out[threadIdx.x] = wanted[threadIdx.x] ? 2 * value : 1;
}

// FAULTY 1 1 unset:1 zeros:1
KERNEL branches(const int *p, int *out) {
    int value = *p; // <- uninitialized
    if (value > 3)
        atomicAdd(out, 1);
}

// FAULTY 1 32 unset:1
KERNEL accumulates(int *sum) {
    atomicAdd(sum, 1); // <- uninitialized
}

// CLEAN 1 32 unset:32 count:32 zeros:32
// FAULTY 1 16 unset:32 count:32 zeros:32
KERNEL writes_first(int *p, const int *index, int *out) {
    p[index[threadIdx.x]] = threadIdx.x;
    __syncthreads();
    int value = p[threadIdx.x ^ 16]; // <- uninitialized
    out[threadIdx.x] = value;
}

// CLEAN 1 32 unset:32 zeros:32 0
// FAULTY 1 32 unset:32 zeros:32 1
KERNEL through_shared(const int *p, int *out, int half) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    int value = p[threadIdx.x]; // <- uninitialized
    s[32 + threadIdx.x] = value;
    __syncthreads();
    out[threadIdx.x] = s[32 * half + 31 - threadIdx.x];
}

// FAULTY 1 32 unset:32 zeros:1
KERNEL through_a_shuffle(const int *p, int *out) {
    int value = 0;
    if (threadIdx.x == 5)
        value = p[0]; // <- uninitialized
    value = __shfl_sync(~0u, value, 5);
    if (threadIdx.x == 0)
        *out = value;
}

// PROVED 1 32 zeros:32 0
// FAULTY 1 32 zeros:32 32
KERNEL in_shared(int *out, int j) {
    __shared__ int s[64];
    if (threadIdx.x < 32)
        s[threadIdx.x] = 1;
    __syncthreads();
    int value = s[threadIdx.x + j]; // <- uninitialized
    out[threadIdx.x] = value;
}

// CLEAN 1 1 count:4 0 1
// FAULTY 1 1 count:4 0 5
KERNEL in_local(int *out, int i, int j) {
    int a[8];
    a[i] = out[1];
    a[i + out[1]] = out[2];
    int value = a[j]; // <- uninitialized
    out[0] = value;
}

struct __align__(16) Padded {
    int a, b, c;
};
// CLEAN 1 8 unset:32 count:8 zeros:32
KERNEL padding(Padded *p, const int *index, int4 *out) {
    volatile Padded *own = p + index[threadIdx.x];
    own->a = 1, own->b = 2, own->c = 3;
    __syncthreads();
    out[threadIdx.x] = ((int4 *)p)[7 - threadIdx.x];
}

KERNEL even_bytes(char *p) { p[2 * threadIdx.x] = 1; }

KERNEL one_byte(const char *p, int *out, int i) { *out = p[i]; }

// PROVED 1 16 count:32 16
// FAULTY 1 16 count:32 15
KERNEL merges(int *keys, int filled) {
    __shared__ int s[32];
    s[threadIdx.x] = keys[threadIdx.x];
    if (threadIdx.x < filled)
        s[threadIdx.x + 16] = keys[threadIdx.x + 16];
#pragma unroll 1
    for (unsigned stride = 16; stride; stride /= 2) {
        __syncthreads();
        unsigned at = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
        int low = s[at];
        int high = s[at + stride]; // <- uninitialized
        if (low < high)
            s[at] = high, s[at + stride] = low;
    }
    __syncthreads();
    keys[threadIdx.x] = s[threadIdx.x];
}
