// An access needs its type's alignment, whatever its address was cast from. `n` is 1 or 4.

struct Plain { float a, b, c, d; };
struct Holder { int4 v; };
union Lanes { float4 v; float f[4]; };
struct __attribute__((packed)) Tight { char c; int i; Plain p; };
struct __attribute__((packed)) Unaligned { int i; };
#pragma pack(push, 2)
struct Halves { int i; };
#pragma pack(pop)
struct Bytes { char b[64]; };
template <class T, int N> struct alignas(sizeof(T) * N) Pack { T e[N]; };
namespace { struct alignas(8) Hidden { float x, y; }; }

__device__ __align__(16) float floats[64], others[64];
__device__ __align__(16) char bytes[256];
__device__ Plain plains[4];
__device__ Tight tights[4];

// scalars 1
// expect misaligned
__global__ void scalar_load(int *out, int n) { *out = *(int *)&bytes[n]; }

// scalars 1
// expect misaligned
__global__ void scalar_store(int n) { ((double *)(floats + n))[2] = 0; }

// expect misaligned
__global__ void constant_address(int *out) { *out = *(int *)&bytes[2]; }

// scalars 1
// expect misaligned
__global__ void field_behind_pointer(int *out, Bytes *in, int n) { *out = *(int *)&in->b[n]; }

// scalars 1
// expect misaligned
__global__ void copy_from(float4 *out, int n) { *out = *reinterpret_cast<float4 *>(&floats[n]); }

// scalars 1
// expect misaligned
__global__ void copy_to(int n) { *(float4 *)&floats[n] = make_float4(1, 2, 3, 4); }

// scalars 1
// expect misaligned
__global__ void copy_between(int n) { *(float4 *)&floats[4] = *(float4 *)&others[n]; }

// scalars 1
// expect misaligned
__global__ void copy_element(int n) { ((float4 *)&floats[n])[1] = ((float4 *)others)[n]; }

// scalars 1
// expect misaligned
__global__ void copy_by_reference(float4 *out, float *in, int n) {
    *out = reinterpret_cast<float4 &>(in[n]);
}

// scalars 1
// expect misaligned
__global__ void copy_to_field(Holder *out, int n) { out->v = *(int4 *)&bytes[n]; }

// scalars 1
// expect misaligned
__global__ void copy_to_union(float *out, int n) {
    Lanes lanes;
    lanes.v = *(float4 *)&floats[n];
    *out = lanes.f[1];
}

// scalars 1
// expect misaligned
__global__ void copy_template(Pack<float, 2> *out, int n) { *out = *(Pack<float, 2> *)&floats[n]; }

// scalars 1
// expect misaligned
__global__ void copy_unexported(int n) { *(Hidden *)&floats[n] = *(Hidden *)others; }

// scalars 1
// expect misaligned
__global__ void member_of_cast(float *out, int n) { *out = ((Plain *)&bytes[n])->b; }

// scalars 1
// expect misaligned
__global__ void private_array(float4 *in, int n) {
    float r[8];
    *(float4 *)&r[n] = *in;
}

// scalars 4
__global__ void aligned_casts(float4 *out, int n) {
    float r[8];
    *(float4 *)&r[n] = *(float4 *)&floats[n];
    *out = ((float4 *)r)[1];
    *(int *)&bytes[n] = 0;
}

// scalars 1
__global__ void plain_struct_of_the_same_size(int n) {
    *(Plain *)&floats[n] = *(Plain *)&others[n];
    plains[n] = *(Plain *)&others[n];
}

// scalars 1
__global__ void packed_structs(int *out, Tight *in, int n) {
    out[0] = in[n].i + tights[n].i + tights[1].i + ((Tight *)&bytes[n])->i;
    out[1] = ((Unaligned *)&bytes[n])->i + ((Halves *)&bytes[2 * n])->i;
    out[2] = in[n].p.a + tights[1].p.b;
    tights[n].p = in[n].p;
    *(Unaligned *)&bytes[n] = *(Unaligned *)&bytes[n + 8];
}

// scalars 1
__global__ void explicit_copies(float4 *out, int n) {
    float4 v;
    memcpy(&v, &floats[n], sizeof v);
    __builtin_memcpy(out, &floats[n], sizeof v);
    out[1] = v;
}
