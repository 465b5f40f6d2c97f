// An access needs its type's alignment, whatever its address was cast from.

typedef struct { float4 v; int tag; } Tagged;
typedef struct __attribute__((packed)) { char c; int i; } Tight;

// scalars 1
// expect misaligned
kernel void vector_store(int n) {
    local float tile[64];
    *(local float4 *)&tile[n] = 0;
}

// scalars 1
// expect misaligned
kernel void struct_copy(global Tagged *in, int n) {
    local float tile[64];
    *(local Tagged *)&tile[n] = *in;
}

// scalars 1
kernel void unaligned_by_design(global Tight *in, int n) {
    local float tile[64];
    vstore4((float4)(in[n].i), 0, &tile[n]);
    ((local Tight *)&tile[n])->i = 0;
}
