// Each scenario runs once with `bad` true and once with it false. A line that ends in `FAULT: kind`
// has that finding in the first run, no other line has one, and the second run is clean.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

using namespace sycl;

static bool bad;
static int wrong;
constexpr size_t N = 64;

static void expect(bool holds, int line = __builtin_LINE()) {
    if (!holds && !bad) wrong = std::printf("wrong result on line %d\n", line);
}

static std::vector<void (*)(queue &)> scenarios;
#define SCENARIO(name)                                                                             \
    static void name(queue &);                                                                     \
    static const auto name##_is_listed = scenarios.emplace_back(name);                             \
    static void name(queue &q)

static int *zeros(queue &q, usm::alloc kind = usm::alloc::shared) {
    int *p = sycl::malloc<int>(N, q, kind);
    q.memset(p, 0, N * sizeof(int)).wait();
    return p;
}

static std::vector<event> unless_bad(event e) { return bad ? std::vector<event>{} : std::vector{e}; }

struct Add {
    int *to;
    const int *from;
    void operator()(id<1> i) const { to[i] += from[i] + 1; }
};

SCENARIO(dependent_kernels) {
    int *a = zeros(q, usm::alloc::device), *b = zeros(q), *c = zeros(q);
    event first = q.parallel_for(N, Add{a, c});
    q.submit([&](handler &h) { // FAULT: missing-sync
        h.depends_on(unless_bad(first));
        h.parallel_for(N, Add{b, a});
    });
    q.wait();
    expect(b[N - 1] == 2);
}

SCENARIO(queue_in_order_or_not) {
    int *a = zeros(q), *b = zeros(q);
    queue own = bad ? queue{} : queue{property::queue::in_order()};
    own.fill(a, 3, N);
    own.parallel_for(N, Add{b, a}).wait(); // FAULT: missing-sync
    own.wait();
    expect(b[0] == 4);
}

SCENARIO(two_queues_in_order) {
    int *a = zeros(q), *b = zeros(q), *c = zeros(q);
    queue left{property::queue::in_order()}, right{property::queue::in_order()};
    event first = left.parallel_for(N, Add{a, c});
    right.parallel_for(N, unless_bad(first), Add{b, a}); // FAULT: missing-sync
    left.wait(), right.wait();
}

SCENARIO(halves_need_no_order) {
    int *a = zeros(q), *c = zeros(q);
    q.parallel_for(N / 2, Add{a, c});
    q.parallel_for(N / 2, Add{a + N / 2 - bad, c}); // FAULT: missing-sync
    q.wait();
}

SCENARIO(copy_after_kernel) {
    int *a = zeros(q, usm::alloc::device), *c = zeros(q);
    std::vector<int> result(N);
    event first = q.parallel_for(N, Add{a, c});
    q.copy(a, result.data(), N, unless_bad(first)); // FAULT: missing-sync
    q.wait();
}

SCENARIO(host_reads_a_copy) {
    int *a = zeros(q, usm::alloc::device);
    std::vector<int> result(N, 1);
    event copied = q.memcpy(result.data(), a, N * sizeof(int));
    if (!bad) copied.wait();
    expect(result[5] == 0); // FAULT: missing-sync
    q.wait();
}

SCENARIO(host_reads_shared_and_host_memory) {
    int *a = zeros(q), *b = zeros(q, usm::alloc::host), *c = zeros(q);
    event first = q.parallel_for(N, Add{a, c}), second = q.parallel_for(N, Add{b, c});
    const auto status = [&] { return first.get_info<info::event::command_execution_status>(); };
    while (!bad && status() != info::event_command_status::complete) {}
    expect(a[1] == 1); // FAULT: missing-sync
    if (!bad) second.wait();
    b[1] = 0; // FAULT: missing-sync
    q.wait();
}

SCENARIO(task_after_kernel) {
    int *a = zeros(q), *c = zeros(q);
    event first = q.parallel_for(N, Add{a, c});
    q.submit([&](handler &h) {
        h.depends_on(unless_bad(first));
        h.host_task([=] { expect(a[2] == 1); }); // FAULT: missing-sync
    });
    first.wait();
    q.wait();
}

SCENARIO(kernel_after_task) {
    int *a = zeros(q), *b = zeros(q);
    event task = q.submit([&](handler &h) { h.host_task([=] { std::fill(a, a + N, 5); }); });
    q.parallel_for(N, unless_bad(task), Add{b, a}); // FAULT: missing-sync
    q.wait();
    expect(b[3] == 6);
}

SCENARIO(order_passes_through_a_task) {
    int *a = zeros(q), *b = zeros(q), *c = zeros(q);
    event first = q.parallel_for(N, Add{a, c});
    event task = q.submit([&](handler &h) {
        h.depends_on(first);
        h.host_task([] {});
    });
    q.parallel_for(N, unless_bad(task), Add{b, a}); // FAULT: missing-sync
    q.wait();
}

SCENARIO(tasks_in_order_and_late_and_freeing) {
    int *a = zeros(q), *b = zeros(q);
    queue own{property::queue::in_order()};
    own.parallel_for(N, Add{a, b});
    own.submit([&](handler &h) { h.host_task([=] { a[0] += 1; }); });
    own.parallel_for(N, Add{b, a});
    own.submit([&](handler &h) { h.host_task([=] { free(a, own); }); });
    own.wait();
    expect(b[0] == 3);
    int cell = 0;
    buffer<int> one(&cell, 1);
    {
        host_accessor held(one);
        q.submit([&](handler &h) {
            accessor value(one, h, read_write_host_task);
            h.host_task([=] { value[0] += b[0]; });
        });
        held[0] = 1;
    }
    expect(host_accessor(one)[0] == 4);
    q.wait();
}

SCENARIO(a_reduction_orders_nothing_else) {
    int *a = zeros(q), *b = zeros(q), *sum = zeros(q);
    event first = q.parallel_for(N, Add{a, b});
    auto add = [=](id<1> i, auto &total) { total += a[i]; };
    event second = q.submit([&](handler &h) {
        h.depends_on(first);
        h.parallel_for(range<1>(N), reduction(sum, plus<>()), add);
    });
    q.single_task(unless_bad(second), [=] { sum[0] *= 2; }); // FAULT: missing-sync
    q.wait();
    expect(sum[0] == 2 * N);
}

SCENARIO(free_too_early) {
    int *a = zeros(q, usm::alloc::device), *c = zeros(q);
    event first = q.parallel_for(N, Add{a, c});
    if (!bad) first.wait();
    free(a, q); // FAULT: use-after-free
    q.wait();
}

SCENARIO(source_of_a_copy_dies) {
    int *a = zeros(q, usm::alloc::device), *source = new int[N]();
    event copied = q.copy(source, a, N);
    if (!bad) copied.wait();
    delete[] source; // FAULT: use-after-free
}

SCENARIO(shared_sum_is_never_zeroed) {
    int *sum = malloc_shared<int>(1, q);
    if (!bad) *sum = 0;
    q.single_task([=] { *sum += 1; }); // FAULT: uninitialized
}

SCENARIO(no_init_gives_up_the_contents) {
    std::vector<int> values(N, 1);
    buffer<int> sums(values);
    q.submit([&](handler &h) {
        accessor first(sums, h, write_only, no_init);
        h.single_task([=] { first[0] = 1; });
    });
    {
        host_accessor all(sums);
        std::fill(all.begin(), all.end(), 2);
    }
    q.submit([&](handler &h) {
        accessor sum(sums, h, read_write, bad ? property_list{no_init} : property_list{});
        h.parallel_for(N, [=](id<1> i) { sum[i] += 1; }); // FAULT: uninitialized
    });
    expect(host_accessor(sums)[N - 1] == 3);
}

template <int Lanes> struct Narrow {
    int *p;
    [[sycl::reqd_sub_group_size(Lanes)]] void operator()(nd_item<1> item) const {
        p[item.get_global_id(0)] = item.get_sub_group().get_max_local_range()[0];
    }
};

SCENARIO(sub_group_size_of_a_functor) {
    int *a = zeros(q);
    if (bad) q.parallel_for(nd_range<1>(N, N), Narrow<8>{a}); // FAULT: invalid-launch
    q.parallel_for(nd_range<1>(N, N), Narrow<32>{a}).wait();
    expect(a[7] == 32);
}

SCENARIO(sub_group_size_of_a_lambda) {
    auto kernel = [](nd_item<2>) [[sycl::reqd_sub_group_size(64)]] {};
    if (bad) q.parallel_for(nd_range<2>({8, 64}, {2, 64}), kernel); // FAULT: invalid-launch
}

SCENARIO(sub_group_size_as_a_property) {
    namespace experimental = ext::oneapi::experimental;
    const experimental::properties sixteen{experimental::sub_group_size<16>};
    if (bad) q.parallel_for(nd_range<1>(N, N), sixteen, [](nd_item<1>) {}); // FAULT: invalid-launch
}

SCENARIO(group_that_does_not_divide_two_dimensions) {
    const nd_range<2> shape({bad ? 30u : 32u, 16}, {8, 8});
    q.parallel_for(shape, [](nd_item<2>) {}).wait(); // FAULT: invalid-launch
}

SCENARIO(group_that_does_not_divide_three_dimensions) {
    q.submit([&](handler &h) { // FAULT: invalid-launch
        h.parallel_for(nd_range<3>({4, 4, bad ? 6u : 8u}, {2, 2, 4}), [](nd_item<3>) {});
    });
}

SCENARIO(group_too_large) {
    const size_t items = bad ? 2048 : 1024;
    q.parallel_for(nd_range<1>(4096, items), [](nd_item<1>) {}); // FAULT: invalid-launch
}

SCENARIO(group_not_as_required) {
    auto kernel = [](nd_item<1>) [[sycl::reqd_work_group_size(32)]] {};
    q.parallel_for(nd_range<1>(N, bad ? 64 : 32), kernel); // FAULT: invalid-launch
}

SCENARIO(range_too_large) {
    if (bad) q.parallel_for(size_t(1) << 32, [](id<1>) {}); // FAULT: invalid-launch
}

template <access::address_space Space, class T>
using Atomic = atomic_ref<T, memory_order::relaxed, memory_scope::device, Space>;
using access::address_space;

SCENARIO(atomics_in_each_space) {
    int *total = zeros(q);
    float *mean = malloc_shared<float>(1, q);
    *mean = 0;
    q.submit([&, bad = bad](handler &h) {
        local_accessor<int> tally(1, h);
        h.parallel_for(nd_range<1>(N, 32), [=](nd_item<1> item) {
            if (item.get_group().leader()) tally[0] = 0;
            group_barrier(item.get_group());
            if (bad) Atomic<address_space::global_space, int>(tally[0])++; // FAULT: address-space
            Atomic<address_space::local_space, int>(tally[0])++;
            Atomic<address_space::generic_space, int>(tally[0]).fetch_add(1);
            group_barrier(item.get_group());
            if (bad) Atomic<address_space::local_space, float>(*mean) += 1; // FAULT: address-space
            Atomic<address_space::global_space, float>(*mean) += 1;
            Atomic<address_space::global_space, int>(*total).fetch_max(tally[0]);
            int own = 0;
            if (bad) Atomic<address_space::global_space, int>(own).load(); // FAULT: address-space
        });
    });
    q.wait();
    expect(*total == 64 && *mean == N);
}

template <class T, int D> static void number(queue &q, buffer<T, D> &cells) {
    q.submit([&](handler &h) {
        accessor out(cells, h, write_only, no_init);
        h.parallel_for(cells.get_range(), [=](item<D> i) { out[i] = T{int(i.get_linear_id())}; });
    });
}

SCENARIO(read_while_the_buffer_lives) {
    std::vector<int> data(N), untouched(N, 1);
    buffer cells(data), other(untouched);
    number(q, cells);
    q.submit([&](handler &h) {
        accessor in(other, h);
        h.single_task([=] { (void)in[0]; });
    });
    expect(untouched[0] == 1);
    if (bad) expect(data[3] == 3); // FAULT: stale-read
    q.wait();
    if (bad) expect(std::accumulate(data.begin(), data.end(), 0) > 0); // FAULT: stale-read
    expect(host_accessor(cells, read_only)[3] == 3);
    if (bad) expect(std::vector<int>(data).size() == N); // FAULT: stale-read
}

struct Wide {
    int first, rest[5];
};

SCENARIO(read_of_a_grid_of_structs) {
    Wide data[4][4];
    {
        buffer<Wide, 2> cells(&data[0][0], {4, 4});
        number(q, cells);
        q.wait();
        if (bad) expect(data[1][1].first == 5); // FAULT: stale-read
    }
    expect(data[1][1].first == 5);
}

SCENARIO(read_after_a_sub_buffer) {
    std::vector<int> data(2 * N);
    {
        buffer<int> whole(data.data(), data.size()), part(whole, N, N);
        number(q, part);
        q.wait();
        if (bad) expect(data[N + 2] == 2); // FAULT: stale-read
        expect(host_accessor(part)[2] == 2);
    }
    expect(data[N + 2] == 2);
}

SCENARIO(read_of_a_reduction) {
    int sum = 0;
    {
        buffer<int> result(&sum, 1);
        q.submit([&](handler &h) {
            auto total = reduction(result, h, plus<>());
            h.parallel_for(range<1>(N), total, [](id<1>, auto &own) { own += 2; });
        });
        q.wait();
        if (bad) expect(sum == 2 * N); // FAULT: stale-read
    }
    expect(sum == 2 * N);
}

SCENARIO(read_in_a_task_or_after_an_update) {
    std::vector<int> data(N);
    buffer cells(data);
    number(q, cells);
    q.wait();
    if (bad) q.submit([&](handler &h) { h.host_task([&] { expect(data[1]); }); }); // FAULT: stale-read
    q.submit([&](handler &h) {
        accessor in(cells, h, read_only_host_task);
        h.host_task([=] { expect(in[1] == 1); });
    });
    q.submit([&](handler &h) { h.update_host(accessor(cells, h, read_only)); }).wait();
    expect(data[2] == 2);
    q.wait();
}

SCENARIO(faults_in_kernels) {
    std::vector<int> data(N), on_host(N);
    buffer cells(data);
    int *a = zeros(q), *stray = bad ? on_host.data() : zeros(q);
    q.submit([&, bad = bad](handler &h) {
        accessor window(cells, h, range<1>(8), id<1>(4));
        //@ requires len(a) >= 8 && window.size() == 8
        h.parallel_for(8, [=](id<1> i) {
            window[i + bad] = 1; // FAULT: out-of-bounds
            a[i / (1 + bad)] = i; // FAULT: data-race
            stray[i] = 1; // FAULT: address-space
        });
    });
    q.wait();
    const host_accessor after(cells);
    expect(after[4] == 1 && after[3] == 0);
}

SCENARIO(a_broken_contract) {
    int *a = zeros(q);
    const size_t most = N;
    size_t n = most + bad;
    //@ requires n <= len(a) // FAULT: precondition
    q.single_task([=] { a[0] = 1; }).wait();
}

SCENARIO(group_algorithms) {
    int *out = malloc_shared<int>(16 * N, q), *in = zeros(q);
    std::iota(in, in + N, 0);
    q.parallel_for(nd_range<2>({2, 32}, {2, 32}), [=](nd_item<2> item) {
        const auto all = item.get_group();
        const sub_group lanes = item.get_sub_group();
        const int own = item.get_local_linear_id();
        int *next = out + 16 * own;
        *next++ = reduce_over_group(all, own, plus<>());
        *next++ = exclusive_scan_over_group(all, own, plus<>());
        *next++ = inclusive_scan_over_group(lanes, own, maximum<>());
        *next++ = reduce_over_group(all, own < 3 ? 2.0f : 1.0f, multiplies<>());
        *next++ = reduce_over_group(lanes, 1u << own % 4, bit_or<>());
        *next++ = group_broadcast(all, own, id<2>(1, 2));
        *next++ = group_broadcast(lanes, own, 5);
        *next++ = all_of_group(all, own < 63) + 2 * any_of_group(lanes, own == 41);
        *next++ = shift_group_left(lanes, own, 1);
        *next++ = permute_group_by_xor(lanes, own, 3);
        *next++ = select_from_group(lanes, double(own), 7);
        *next++ = joint_reduce(all, in, in + N, plus<>());
        *next++ = lanes.get_group_linear_id() * 100 + lanes.get_local_linear_id();
        *next++ = reduce_over_group(all, own == 9, logical_or<bool>());
        *next++ = ext::oneapi::group_ballot(lanes, own % 2).count();
        auto &cell = *ext::oneapi::group_local_memory_for_overwrite<int[N]>(all);
        cell[own] = own;
        group_barrier(all);
        *next = cell[N - 1 - own];
    }).wait();
    const int wanted[] = {2016, 780, 40, 8, 15, 34, 37, 2, 41, 43, 39, 2016, 108, 1, 16, 23};
    expect(std::equal(wanted, wanted + 16, out + 16 * 40));
}

SCENARIO(numbers) {
    float *out = malloc_shared<float>(12, q);
    int *n = zeros(q);
    q.single_task([=] {
        const float4 v(3, -4, 0, float(n[0]));
        const int4 whole = (v * 0.5f).convert<int, rounding_mode::rtn>();
        const marray<double, 2> pair{2.0, 10.0};
        out[0] = length(v) + dot(v, v);
        out[1] = whole.x() * 10 + whole.y();
        out[2] = sycl::pow(pair[0], pair[1]) + std::sqrt(16.0f);
        out[3] = half(1.5f) * half(v.x());
        out[4] = popcount(7u + n[0]) + clz(1u + n[0]) + sycl::max(1u + n[0], 0x80000000u) / 0x40000000u;
        out[5] = isless(v, float4(0)).y() + sycl::isnan(v.x());
        out[6] = float4(v.swizzle<3, 2, 1, 0>()).z() + sycl::fma(v.x(), 2.0f, 1.0f) / 2;
        Atomic<address_space::global_space, int> cell(n[1]);
        int expected = 1;
        out[7] = cell.compare_exchange_strong(expected, 5) * 100 + expected;
        out[8] = cell.compare_exchange_strong(expected, 5) + cell.exchange(9) + cell.load();
        atomic_fence(memory_order::seq_cst, memory_scope::device);
    }).wait();
    const float wanted[] = {30, 8, 1028, 4.5f, 36, -1, -0.5f, 0, 15};
    expect(std::equal(wanted, wanted + 9, out));
}

SCENARIO(reductions_and_streams) {
    int *a = zeros(q), *results = zeros(q);
    std::iota(a, a + N, 0);
    const auto larger = [](int x, int y) { return x > y ? x : y; };
    q.parallel_for(nd_range<1>(N, 16), reduction(results, plus<>()), reduction(results + 1, 0, larger),
                   [=](nd_item<1> item, auto &sum, auto &most) {
                       sum += a[item.get_global_id(0)];
                       most.combine(a[item.get_global_id(0)]);
                   }).wait();
    expect(results[0] == 2016 && results[1] == 63);
    q.submit([&](handler &h) {
        stream out(256, 64, h);
        h.single_task([=] { out << "printed " << a[7] << endl; });
    }).wait();
}

SCENARIO(queries) {
    const device d = q.get_device();
    expect(d.has(aspect::usm_shared_allocations) && d.has(aspect::fp64) && d.has(aspect::atomic64));
    expect(d.has(aspect::usm_host_allocations) && d.has(aspect::fp16) && d.is_gpu());
    expect(d.get_info<info::device::sub_group_sizes>() == std::vector<size_t>{32});
    expect(d.get_info<info::device::max_work_group_size>() == 1024);
    expect(d.get_info<info::device::max_work_item_sizes<3>>()[2] == 1024);
    expect(d.get_info<info::device::local_mem_size>() > 0);
    expect(!d.get_info<info::device::atomic_memory_scope_capabilities>().empty());
    expect(!d.get_info<info::device::aspects>().empty());
    expect(!d.get_platform().get_info<info::platform::name>().empty());
    expect(get_pointer_type(zeros(q), q.get_context()) == usm::alloc::shared);
    expect(queue(cpu_selector_v).get_device() == queue(gpu_selector_v).get_device());
}

SCENARIO(profiling_and_bundles) {
    int *a = zeros(q);
    queue own([](exception_list) {}, {property::queue::enable_profiling()});
    const kernel_id id = get_kernel_id<class Named>();
    auto bundle = get_kernel_bundle<bundle_state::executable>(own.get_context(), {id});
    const kernel named = bundle.get_kernel(id);
    expect(named.get_info<info::kernel_device_specific::work_group_size>(own.get_device()) > 0);
    expect(named.get_info<info::kernel_device_specific::max_sub_group_size>(own.get_device()) == 32);
    event e = own.submit([&](handler &h) {
        h.use_kernel_bundle(bundle);
        h.parallel_for<class Named>(N, [=](auto i) { a[i] = 1; });
    });
    using namespace info::event_profiling;
    expect(e.get_profiling_info<command_end>() >= e.get_profiling_info<command_start>());
    expect(a[0] == 1);
    own.wait_and_throw();
}

SCENARIO(barriers_and_lists) {
    std::vector<int, usm_allocator<int, usm::alloc::shared>> a(N, 0, q), b(N, 0, q), c(N, 0, q);
    q.prefetch(a.data(), N * sizeof(int));
    q.parallel_for(N, Add{a.data(), c.data()});
    if (!bad) q.ext_oneapi_submit_barrier();
    event second = q.parallel_for(N, Add{b.data(), a.data()}); // FAULT: missing-sync
    event::wait({second});
    expect(b[0] == 2);
    q.wait();
}

SCENARIO(copies_of_buffers) {
    std::array<int, N> in{}, out{}, back{};
    in[3] = 7;
    buffer<int> from(in.begin(), in.end()), to{range<1>(N)};
    {
        buffer<int> result(back.data(), range<1>(N), {property::buffer::use_host_ptr()});
        q.submit([&](handler &h) { h.fill(to.get_access<access::mode::discard_write>(h), 1); });
        q.submit([&](handler &h) {
            h.copy(from.get_access<access::mode::read>(h), result.get_access<access::mode::write>(h));
        });
        event copied = q.submit([&](handler &h) { h.copy(accessor(to, h, read_only), out.data()); });
        if (!bad) copied.wait();
        expect(out[0] == 1); // FAULT: missing-sync
        q.wait();
        if (bad) std::printf("%d\n", back[3]); // FAULT: stale-read
    }
    expect(back[3] == 7 && to.get_host_access()[0] == 1);
}

SCENARIO(two_buffers_chain_and_final_data) {
    std::vector<float> x(N, 1), y(N, 0), z(N, 0);
    const std::vector<float> k(N, 2);
    {
        buffer<float> bx(x), by(y);
        buffer<float> bk(k.data(), range<1>(N));
        buffer<float, 3> bz{range<3>(4, 4, 4)};
        bz.set_final_data(z.data());
        q.submit([&](handler &h) {
            accessor ax(bx, h, read_only), ak(bk, h, read_only);
            accessor ay(by, h, write_only, no_init);
            h.parallel_for(N, [=](id<1> i) { ay[i] = ax[i] * ak[i]; });
        });
        q.submit([&](handler &h) {
            accessor ay(by, h, read_only);
            accessor az(bz, h, write_only, no_init);
            h.parallel_for(bz.get_range(), [=](item<3> i) {
                az[i[0]][i[1]][i[2]] = ay[i.get_linear_id()];
            });
        });
        expect(x[0] == 1 && k[0] == 2);
        if (bad) expect(std::memcmp(y.data(), k.data(), N * sizeof(float)) == 0); // FAULT: stale-read
        if (bad) expect(y == k); // FAULT: stale-read
    }
    expect(y == k && z == k);
}

SCENARIO(histogram_over_accessors) {
    std::vector<unsigned> bins(8);
    {
        buffer b(bins);
        q.submit([&, bad = bad](handler &h) {
            accessor all(b, h);
            local_accessor<unsigned, 2> own({2, 4}, h);
            h.parallel_for(nd_range<1>(N, 16), [=](nd_item<1> it) {
                const size_t l = it.get_local_id(0);
                if (l < 8) own[l / 4][l % 4] = 0;
                it.barrier(access::fence_space::local_space);
                atomic_ref<unsigned, memory_order::relaxed, memory_scope::work_group,
                           address_space::local_space> r(own[l % 2][l % 4]);
                r += 1u;
                it.barrier();
                if (l < 8 && bad) {
                    atomic_ref<unsigned, memory_order::acq_rel, memory_scope::system,
                               address_space::local_space> g(all[l]);
                    g.fetch_add(1); // FAULT: address-space
                } else if (l < 8) {
                    atomic_ref<unsigned, memory_order::acq_rel, memory_scope::system,
                               address_space::global_space> g(all[l]);
                    g.fetch_add(own[l / 4][l % 4]);
                }
            });
        });
    }
    expect(std::accumulate(bins.begin(), bins.end(), 0u) == N);
}

SCENARIO(printing_and_asserting) {
    int *a = zeros(q);
    q.single_task([=] {
        ext::oneapi::experimental::printf("value %d\n", a[0]);
        assert(a[0] == 0);
    }).wait();
}

int main(int argc, char **) {
    bad = argc > 1;
    for (const auto scenario : scenarios) {
        queue q;
        try {
            scenario(q);
        } catch (const sycl::exception &error) {
            if (!bad) wrong = std::printf("%s\n", error.what());
        }
        q.wait();
    }
    return wrong;
}
