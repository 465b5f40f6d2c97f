// Answers the calls that clang's `-fsanitize=thread` puts before each load and store. It is linked
// into the programs that `run` builds, and passes on only what the filter does not know to be
// harmless. `host_access.rs` in the runtime describes the filter.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SLOTS = 4096, COARSE = 16, FINE = 6 };
enum { READ, WRITE, POLL };

static const volatile struct {
    uint64_t epoch, coarse[2][SLOTS], fine[2][SLOTS];
} *filter;
static void (*check)(uint64_t address, uint64_t bytes, int how);

void __tsan_init(void) {
    check = dlsym(RTLD_DEFAULT, "warpvet_host_access");
    filter = dlsym(RTLD_DEFAULT, "warpvet_host_filter");
}

static inline __attribute__((always_inline)) int is_known(const volatile uint64_t *tags, int shift,
                                                          uint64_t first, uint64_t last) {
    return tags[(first >> shift) % SLOTS] == filter->epoch + (last >> shift);
}

static inline __attribute__((always_inline)) void touch(const volatile void *at, uint64_t bytes,
                                                        int how) {
    uint64_t first = (uint64_t)at, last = first + bytes - 1;
    if (filter && bytes && !is_known(filter->coarse[how & WRITE], COARSE, first, last) &&
        !is_known(filter->fine[how & WRITE], FINE, first, last))
        check(first, bytes, how);
}

#define ACCESS(name, bytes, how)                                                                   \
    void __tsan_##name##bytes(void *at) { touch(at, bytes, how); }                                 \
    void __tsan_unaligned_##name##bytes(void *at) { touch(at, bytes, how); }
#define ACCESSES(bytes)                                                                            \
    ACCESS(read, bytes, READ)                                                                      \
    ACCESS(write, bytes, WRITE)                                                                    \
    ACCESS(volatile_read, bytes, POLL | READ)                                                      \
    ACCESS(volatile_write, bytes, POLL | WRITE)
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}
void __tsan_vptr_read(void *at) { touch(at, sizeof at, READ); }
void __tsan_vptr_update(void *at, void *table) { touch(at, sizeof at, WRITE); }

void *__tsan_memmove(void *to, const void *from, size_t bytes) {
    touch(from, bytes, READ);
    touch(to, bytes, WRITE);
    return memmove(to, from, bytes);
}
void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__tsan_memmove")));

void *__tsan_memset(void *to, int value, size_t bytes) {
    touch(to, bytes, WRITE);
    return memset(to, value, bytes);
}

// The C library's functions that most often take a whole buffer. The linker sends them here.
int __real_memcmp(const void *, const void *, size_t);
int __wrap_memcmp(const void *a, const void *b, size_t bytes) {
    touch(a, bytes, READ);
    touch(b, bytes, READ);
    return __real_memcmp(a, b, bytes);
}
int __wrap_bcmp(const void *, const void *, size_t) __attribute__((alias("__wrap_memcmp")));

size_t __real_fwrite(const void *, size_t, size_t, FILE *);
size_t __wrap_fwrite(const void *from, size_t size, size_t count, FILE *file) {
    touch(from, size * count, READ);
    return __real_fwrite(from, size, count, file);
}

size_t __real_fread(void *, size_t, size_t, FILE *);
size_t __wrap_fread(void *to, size_t size, size_t count, FILE *file) {
    count = __real_fread(to, size, count, file);
    touch(to, size * count, WRITE);
    return count;
}

// Clang replaces atomic operations with these calls. The strongest order serves for every other.
#define ORDER __ATOMIC_SEQ_CST
#define UPDATE(bits, name, builtin)                                                                \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *at, uint##bits##_t value) {        \
        touch(at, bits / 8, POLL | WRITE);                                                         \
        return builtin(at, value, ORDER);                                                          \
    }
#define FETCH(bits, name) UPDATE(bits, fetch_##name, __atomic_fetch_##name)
#define ATOMICS(bits)                                                                              \
    FETCH(bits, add) FETCH(bits, sub) FETCH(bits, and)                                             \
    FETCH(bits, or) FETCH(bits, xor) FETCH(bits, nand)                                             \
    UPDATE(bits, exchange, __atomic_exchange_n) UPDATE(bits, store, __atomic_exchange_n)           \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *at) {                                \
        touch(at, bits / 8, POLL | READ);                                                          \
        return __atomic_load_n(at, ORDER);                                                         \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                     \
        uint##bits##_t *at, uint##bits##_t expected, uint##bits##_t value) {                       \
        touch(at, bits / 8, POLL | WRITE);                                                         \
        __atomic_compare_exchange_n(at, &expected, value, 0, ORDER, ORDER);                        \
        return expected;                                                                           \
    }
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)

void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(ORDER); }
void __tsan_atomic_signal_fence(void) {}
