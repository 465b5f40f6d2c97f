#include "check.h"

struct Table { int rows[2][3]; int after; };
struct Packet { int length; int payload[1]; };

// expect out-of-bounds
// has subscript("rows", 6)
__global__ void past_a_member(Table *t, int n) { t->rows[n - 38][0] = 1; }

__global__ void rows_are_flat(Table *t, int n) { t->rows[0][n - 35] = 1; }

__global__ void one_past_the_end(Table *t, int n) { int *end = &t->rows[1][n - 37]; end[-1] = 1; }

__global__ void flexible_member(Packet *p, int n) { p->payload[n] = 1; }

// expect out-of-bounds
__global__ void first_member_of_a_global(int n) { __shared__ Table t; atomicAdd(&t.rows[0][n - 34], 1); }

// expect out-of-bounds
__global__ void constant_index(int *p) { int a[4] = {}; *p = a[4]; }

// expect uninitialized
__global__ void declared_again(int *p) {
  for (int i = 0; i < 2; i++) {
    int x;
    if (i == 0) x = 1;
    p[i] = x;
  }
}

__device__ int stale(bool sets) { int x[2]; if (sets) x[sets] = 1; return x[1]; }

// expect uninitialized
__global__ void entered_again(int *p) { for (int i = 0; i < 2; i++) p[i] = stale(i == 0); }

struct alignas(16) Padded { char tag; double value; };
struct Tagged { union { char small; long *large; }; int tag; };
__device__ Padded padded(int n) { return {'a', (double)n}; }
__device__ Tagged tagged(int n) { Tagged t; t.small = n; t.tag = 0; return t; }

// has element(i8, 16, 1:8)
__global__ void padding_and_unions(Padded *p, int n) { *p = padded(n); CHECK(tagged(n).small == 40); }

// expect misaligned
__global__ void vector_cast(float *p) { *(float4 *)(p + 1) = make_float4(0, 0, 0, 0); }

// expect misaligned
__global__ void hinted_load(float *p) { *p = __ldcs((float2 *)(p + 1)).x; }

extern __shared__ int words[];
extern __shared__ char bytes[];

__global__ void one_dynamic_array(int n) { words[1] = n; CHECK(bytes[4] == 40); }

__constant__ int settable[2] = {7, 8};
__device__ const int fixed[2] = {7, 8};

// The launch leaves what the host can change zero.
__global__ void constants(int n) { CHECK(settable[n / 40] == 0 && fixed[n / 40] == 8); }

struct View { unsigned short shape[2]; const float *data; bool flag; };

// has i16 name("view.shape[1]")
// has param view.data pointer(@view.data)
// has param view.flag bool
// has param size.y i32 signed
__global__ void by_value(View view, int2 size, float *out) { *out = view.data[view.shape[1] + size.y]; }

// has param bias pointer(@bias) nullable
// lacks pointer(@out) nullable
__global__ void optional(const float *bias, float *out) { *out = bias ? *bias : 0; }

// has atomic(add, device relaxed)
// has atomic(max(unsigned), block relaxed)
// has atomic(min(signed), system relaxed)
// has fence(device seq_cst)
__global__ void scopes(int *p, unsigned *q) {
  atomicAdd(p, 1), atomicMax_block(q, 1u), atomicMin_system(p, 1), __threadfence();
}

__global__ void atomics(int *p, unsigned *q, int n) {
  CHECK(atomicSub(p, n) == 0 && atomicCAS(p, -40, 5) == -40 && atomicExch_block(p, 1) == 5);
  CHECK(atomicDec(q, 9) == 0 && atomicInc(q, 9) == 9 && *q == 0);
}

__global__ void shared_window(int *p, int n) {
  __shared__ int cell[2];
  asm("st.shared.u32 [%0+4], %1;" : : "r"((unsigned)__cvta_generic_to_shared(cell)), "r"(n));
  CHECK(cell[1] == 40 && __isShared(cell) && __isGlobal(p));
}

struct Counter { int count = 5; };

// expect uninitialized
__global__ void shared_is_not_constructed(int *p) {
  __shared__ Counter counters[2];
  *p = counters[1].count;
}

texture<uchar4, 2, cudaReadModeNormalizedFloat> picture;

// has arbitrary
__global__ void texture_reference(float4 *p) { *p = tex2D(picture, 1.0f, 2.0f); }
