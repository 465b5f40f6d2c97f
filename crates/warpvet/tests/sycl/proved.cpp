// Each kernel is proved with no inference. Each `FAILS IF` line gives an edit of its paragraph, and
// the kind of fault that the kernel then has.
#include <sycl/sycl.hpp>

#include <cassert>
#include <cmath>

using namespace sycl;

void usm(queue &q, const unsigned *x, unsigned *y, size_t n) {
    //@ requires len(x) >= n && len(y) >= n && get_global_range(0) == n
    //@ ensures forall k in 0..n: y[k] == x[k] / 2
    q.parallel_for(range<1>{n}, [=](id<1> i) { y[i] = x[i] / 2; });
}
// FAILS IF `x[i] / 2` BECOMES `x[i + 1] / 2` WITH out-of-bounds

void narrow_index(queue &q, unsigned *y, int n) {
    q.parallel_for<class Narrow>(
        nd_range<1>(n, 64),
        //@ requires len(y) >= n
        [=](nd_item<1> item) {
            int i = item.get_global_id(0);
            if (i < n) y[i] = 1;
        });
}
// FAILS IF `y[i] = 1` BECOMES `y[i / 2] = i` WITH data-race

void accessors(queue &q, buffer<float> &from, buffer<float> &to) {
    //@ requires in.size() == out.size() && get_global_range(0) <= len(out)
    //@ requires forall k in 0..len(in): 0 <= in[k] && in[k] <= 100
    q.submit([&](handler &h) {
        accessor in(from, h, read_only);
        accessor out(to, h, write_only);
        h.parallel_for(to.get_range(), [=](item<1> i) { out[i] = sycl::sqrt(in[i]); });
    });
}
// FAILS IF `sqrt(in[i])` BECOMES `sqrt(in[i] - 1)` WITH fp-invalid

void transpose(queue &q, buffer<int, 2> &from, buffer<int, 2> &to) {
    q.submit([&](handler &h) {
        accessor in(from, h, read_only);
        accessor out(to, h, write_only);
        //@ requires in.get_range()[0] == get_global_range(0)
        //@ requires in.get_range()[1] == get_global_range(1)
        //@ requires out.get_range()[0] == in.get_range()[1]
        //@ requires out.get_range()[1] == in.get_range()[0]
        h.parallel_for(from.get_range(), [=](id<2> i) { out[i[1]][i[0]] = in[i]; });
    });
}
// FAILS IF `out[i[1]][i[0]]` BECOMES `out[i[0]][i[1]]` WITH out-of-bounds

void tally(queue &q, buffer<unsigned, 2> &bins) {
    q.submit([&](handler &h) {
        accessor a(bins, h);
        //@ requires a.get_range()[0] == 4 && a.get_range()[1] == 4
        h.single_task([=] {
            atomic_ref<unsigned, memory_order::relaxed, memory_scope::device> bin(a[0][3]);
            bin += 1u;
        });
    });
}
// FAILS IF `a[0][3]` BECOMES `a[0][4]` WITH out-of-bounds

void volume(queue &q, buffer<int, 3> &cells) {
    q.submit([&](handler &h) {
        accessor a(cells, h, write_only);
        h.parallel_for(range<3>(2, 4, 8), [=](item<3> i) {
            //@ requires a.get_range()[0] == 2 && a.get_range()[1] == 4 && a.get_range()[2] == 8
            //@ requires i.get_global_range(0) == 2 && get_global_range(1) == 4
            //@ requires get_global_range(2) == 8
            a[i[0]][i[1]][i[2]] = 1;
        });
    });
}
// FAILS IF `a[i[0]][i[1]][i[2]]` BECOMES `a[0][i[1]][i[2] + 8 * i[0]]` WITH out-of-bounds

void window(queue &q, buffer<size_t> &all) {
    q.submit([&](handler &h) {
        accessor part(all, h, range<1>(8), id<1>(4));
        //@ requires get_global_range(0) == part.size()
        h.parallel_for(range<1>(8), [=](id<1> i) { part[i] = part.get_offset()[0] + i; });
    });
}
// FAILS IF `part[i] =` BECOMES `part[i + part.get_offset()] =` WITH out-of-bounds

void tree(queue &q, const unsigned *x, unsigned *sums, size_t n) {
    q.submit([&](handler &h) {
        local_accessor<unsigned> tile(64, h);
        //@ requires get_local_range(0) == 64 && len(tile) == 64
        //@ requires len(x) >= get_global_range(0) && len(sums) >= get_group_range(0)
        h.parallel_for(nd_range<1>(n, 64), [=](nd_item<1> item) {
            const size_t own = item.get_local_id(0);
            tile[own] = x[item.get_global_id(0)];
            for (size_t step = 32; step > 0; step /= 2) {
                group_barrier(item.get_group());
                if (own < step) tile[own] += tile[own + step];
            }
            if (own == 0) sums[item.get_group(0)] = tile[0];
        });
    });
}
// FAILS IF `group_barrier(item.get_group())` BECOMES `group_barrier(item.get_sub_group())` WITH data-race

void tiles(queue &q, unsigned *x, size_t n) {
    q.submit([&](handler &h) {
        local_accessor<unsigned, 2> tile(range<2>(8, 16), h);
        //@ requires get_local_range(0) == 8 && get_local_range(1) == 16
        //@ requires tile.get_range()[0] == 8 && tile.get_range()[1] == 16
        //@ requires len(x) >= get_global_range(0) * get_global_range(1)
        h.parallel_for(nd_range<2>({n, n}, {8, 16}), [=](nd_item<2> item) {
            const size_t row = item.get_local_id(0), column = item.get_local_id(1);
            tile[row][column] = x[item.get_global_linear_id()];
            item.barrier(access::fence_space::local_space);
            x[item.get_global_linear_id()] = tile[7 - row][15 - column];
        });
    });
}
// FAILS IF `item.barrier(` BECOMES `if (row < 4) item.barrier(` WITH barrier-divergence

template <class T> struct Count {
    const T *votes;
    T *total;

    //@ requires len(votes) >= get_global_range(0) && len(total) >= 1
    [[sycl::reqd_sub_group_size(32)]] void operator()(nd_item<1> item) const {
        const sub_group lanes = item.get_sub_group();
        const T sum = reduce_over_group(lanes, votes[item.get_global_id(0)], plus<T>());
        using Counter = atomic_ref<T, memory_order::relaxed, memory_scope::device,
                                   access::address_space::global_space>;
        if (lanes.leader()) Counter(*total) += sum;
    }
};
void count(queue &q, unsigned *p) { q.parallel_for(nd_range<1>(64, 64), Count<unsigned>{p, p}); }
// FAILS IF `global_space` BECOMES `local_space` WITH address-space

void histogram(queue &q, const unsigned *x, unsigned *bins) {
    //@ requires len(x) >= get_global_range(0) && len(bins) == 16
    q.parallel_for(nd_range<1>(64, 64), [=](nd_item<1> item) {
        atomic_ref<unsigned, memory_order::acq_rel, memory_scope::device> bin(
            bins[x[item.get_global_id(0)] % 16]);
        bin++;
    });
}
// FAILS IF `memory_scope::device` BECOMES `memory_scope::work_group` WITH data-race

void algorithms(queue &q, unsigned *x) {
    //@ requires len(x) >= get_global_range(0) && get_local_range(0) == 64
    q.parallel_for(nd_range<1>(64, 64), [=](nd_item<1> item) {
        const auto all = item.get_group();
        unsigned own = x[item.get_global_id(0)];
        own += reduce_over_group(all, own, maximum<>()) + group_broadcast(all, own, 3);
        own += any_of_group(all, own > 5) + permute_group_by_xor(item.get_sub_group(), own, 1);
        x[item.get_global_id(0)] = own;
    });
}
// FAILS IF `own += reduce` BECOMES `if (own) own += reduce` WITH barrier-divergence

struct Views {
    accessor<int, 1, access_mode::read> in;
    accessor<int, 1, access_mode::write> out;
    unsigned n;
};
void views(queue &q, buffer<int> &from, buffer<int> &to, unsigned n) {
    q.submit([&](handler &h) {
        Views v{{from, h}, {to, h}, n};
        //@ requires len(v.in) >= v.n && v.out.size() >= v.n && get_local_range(0) == 64
        //@ requires forall k in 0..v.n: 0 <= v.in[k] && v.in[k] <= 1000
        h.parallel_for(nd_range<1>(64, 64), [=](nd_item<1> item) {
            const size_t i = item.get_global_id(0);
            const int sum = reduce_over_group(item.get_group(), i < v.n ? v.in[i] : 0, plus<>());
            if (i < v.n) v.out[i] = sum;
        });
    });
}
// FAILS IF `v.in[i] : 0` BECOMES `v.in[i] : 1 << 30` WITH int-overflow

void numbers(queue &q, float4 *v, half *h, half scale) {
    //@ requires len(v) >= 1 && len(h) >= 1 && 0 <= scale && scale <= 2
    //@ requires 0 <= h[0] && h[0] <= 8
    q.single_task([=] {
        const float4 unit = sycl::clamp(v[0], -1.0f, 1.0f);
        const marray<float, 2> pair{unit.x(), std::cos(unit.y())};
        v[0] = unit * float4(pair[0] / 2, pair[1], sycl::exp(unit.z()), float(h[0]));
        h[0] = h[0] * scale;
    });
}
// FAILS IF `h[0] * scale` BECOMES `h[0] * scale * 30000` WITH fp-overflow

void asserts(queue &q, int *x, range<1> size, int shift) {
    //@ requires len(x) >= size[0] && size[0] > 0 && 0 <= shift && shift < 31
    auto last = [=] {
        //@ assert shift != 31
        assert(size[0] != 0);
        x[size[0] - 1] = 1 << shift;
    };
    q.single_task(last);
}
// FAILS IF `1 << shift` BECOMES `1 << (shift + 2)` WITH shift-range

void unset(queue &q, int *x) {
    //@ requires len(x) >= 4
    q.single_task([=] {
        for (int i = 0; i < 4; i++) {
            int value;
            if (i < 4) value = i;
            x[i] = value;
        }
    });
}
// FAILS IF `if (i < 4)` BECOMES `if (i < 3)` WITH uninitialized

void sums(queue &q, buffer<unsigned, 2> &cells, const unsigned *weights, unsigned *sum) {
    q.submit([&](handler &h) {
        accessor a(cells, h, read_only);
        auto total = reduction(sum, plus<>());
        //@ requires a.get_range()[0] == get_global_range(0) && len(weights) >= get_global_range(1)
        //@ requires a.get_range()[1] == get_global_range(1)
        h.parallel_for(cells.get_range(), total, [=](id<2> i, auto &own) {
            own += a[i] * weights[i[1]];
        });
    });
}
// FAILS IF `weights[i[1]]` BECOMES `weights[i[0]]` WITH out-of-bounds

void prints(queue &q) {
    q.submit([&](handler &h) {
        stream out(1024, 256, h);
        h.parallel_for(range<1>(4), [=](id<1> i) { out << "item " << i[0] << endl; });
    });
}
