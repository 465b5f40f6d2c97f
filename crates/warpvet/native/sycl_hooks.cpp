// Tells the runtime what DPC++'s own does not show to OpenCL: which memory a buffer owns, when a
// host accessor is open, and what a host task comes before. It is linked into the SYCL programs that
// `run` builds, between the program and libsycl. `opencl/sycl` in the runtime is the other half.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

extern "C" {
void warpvet_sycl_own(const void *first, size_t bytes);
void warpvet_sycl_release(const void *first);
void warpvet_sycl_view(const void *first, bool is_open);
void warpvet_sycl_refresh(const void *first);
void warpvet_sycl_discard(const void *first);
void warpvet_sycl_refuse(const char *why);
void warpvet_sycl_submit_task();
void warpvet_sycl_start_task();
void warpvet_sycl_end_task(bool is_awaited);
char *warpvet_sycl_task_mark();
}

using namespace sycl;
using namespace std::chrono_literals;

// The linker is told to send us the calls of each symbol that follows `WRAP(`.
#define WRAP(symbol, Result, name, ...)                                                            \
    Result real_##name(__VA_ARGS__) asm("__real_" #symbol);                                        \
    Result warpvet_hook_##name(__VA_ARGS__) asm("__wrap_" #symbol);                                \
    Result warpvet_hook_##name(__VA_ARGS__)

detail::CGType type_of(const handler *) asm("_ZNK4sycl3_V17handler7getTypeEv");

namespace warpvet_hooks {

// It is never destroyed, since buffers and tasks can outlive `main`.
struct Shared {
    std::mutex lock;
    std::condition_variable task_ended;
    // By buffer: the program's memory that it owns.
    std::map<const void *, const void *> memory;
    int open_accessors = 0;
    int late_tasks = 0;
};

Shared &shared() {
    static Shared *all = new Shared;
    return *all;
}

const void *memory_of(const detail::AccessorBaseHost *accessor) {
    std::lock_guard guard(shared().lock);
    const auto found = shared().memory.find(accessor->getMemoryObject());
    return found == shared().memory.end() ? nullptr : found->second;
}

// Makes the last copy of `pointer` call `last_words` before it lets go.
template <class T, class F> void on_last_copy(std::shared_ptr<T> &pointer, F last_words) {
    pointer = std::shared_ptr<T>(pointer.get(), [kept = pointer, last_words](T *) mutable {
        last_words();
        kept.reset();
    });
}

struct Buffer : detail::buffer_plain {
    void own(const void *first, size_t bytes) {
        const void *self = impl.get();
        {
            std::lock_guard guard(shared().lock);
            shared().memory[self] = first;
        }
        warpvet_sycl_own(first, bytes);
        on_last_copy(impl, [=] {
            warpvet_sycl_release(first);
            std::lock_guard guard(shared().lock);
            shared().memory.erase(self);
        });
    }
};

struct Submission {
    const handler *group = nullptr;
    // For each accessor, its buffer's memory or null.
    std::vector<const void *> accessed;
    // The same, for those that have `no_init` and cover their buffer.
    std::vector<const void *> discarded;
    bool has_task = false, has_ended = false, is_late = false;
};

thread_local std::shared_ptr<Submission> submission;
thread_local detail::AccessorBaseHost *newest_accessor;
thread_local bool is_newest_discarding, is_in_task;

void note_accessor(const handler *group, const detail::AccessorBaseHost *accessor) {
    if (!submission || submission->group != group) return;
    submission->accessed.push_back(memory_of(accessor));
    if (accessor == newest_accessor && is_newest_discarding)
        submission->discarded.push_back(submission->accessed.back());
}

void note_newest(detail::AccessorBaseHost *accessor, access::mode mode, bool is_whole) {
    newest_accessor = accessor;
    is_newest_discarding =
        is_whole && (mode == access::mode::discard_write || mode == access::mode::discard_read_write);
}

void count_accessor(const void *memory, bool is_open) {
    warpvet_sycl_view(memory, is_open);
    std::lock_guard guard(shared().lock);
    shared().open_accessors += is_open ? 1 : -1;
}

// Lives while a host task runs.
struct Running {
    Submission &task;

    explicit Running(Submission &task) : task(task) {
        for (const void *memory : task.accessed) warpvet_sycl_view(memory, true);
        warpvet_sycl_start_task();
        is_in_task = true;
    }

    ~Running() {
        is_in_task = false;
        std::lock_guard guard(shared().lock);
        // What follows a late task, or follows one through a buffer, does so unseen.
        warpvet_sycl_end_task(task.is_late || !task.accessed.empty());
        for (const void *memory : task.accessed) warpvet_sycl_view(memory, false);
        shared().late_tasks -= task.is_late;
        task.has_ended = true;
        shared().task_ended.notify_all();
    }
};

template <class... Args>
std::function<void(Args...)> watched(const handler *group, std::function<void(Args...)> task) {
    if (!submission || submission->group != group) return task;
    submission->has_task = true;
    return [own = submission, task = std::move(task)](Args... args) {
        Running running(*own);
        task(args...);
    };
}

// A task may wait for the submitting thread, or for its host accessor. It is then late.
bool ends_in_time(Submission &task) {
    std::unique_lock guard(shared().lock);
    const bool may_be_blocked = is_in_task || shared().late_tasks > 0 ||
                                (shared().open_accessors > 0 && !task.accessed.empty());
    const auto patience = may_be_blocked ? 50ms : 5000ms;
    task.is_late = !shared().task_ended.wait_for(guard, patience, [&] { return task.has_ended; });
    shared().late_tasks += task.is_late;
    return !task.is_late;
}

// libsycl keeps to itself what depends on a host task. So the task runs at once, and the program
// gets the event of a command that stands for it, which OpenCL sees in lists of events.
template <class Submit>
event submit(const queue *to, const detail::type_erased_cgfo_ty &record, Submit pass_on) {
    const auto own = std::make_shared<Submission>();
    const auto watch = [&](handler &group) {
        struct Restore {
            std::shared_ptr<Submission> outer;
            ~Restore() { submission = outer; }
        } restore{std::exchange(submission, own)};
        own->group = &group;
        try {
            record(group);
        } catch (const exception &error) {
            if (error.code() == errc::nd_range) warpvet_sycl_refuse(error.what());
            throw;
        }
        if (own->has_task) warpvet_sycl_submit_task();
        const detail::CGType type = type_of(&group);
        if (type == detail::CGType::UpdateHost || type == detail::CGType::CopyAccToPtr)
            for (const void *memory : own->accessed) warpvet_sycl_refresh(memory);
        // Another accessor of the same buffer may need its contents.
        for (const void *memory : own->discarded)
            if (memory && std::count(own->accessed.begin(), own->accessed.end(), memory) == 1)
                warpvet_sycl_discard(memory);
    };
    struct Withdraw {
        ~Withdraw() { warpvet_sycl_discard(nullptr); }
    } withdraw;
    event done = pass_on(detail::type_erased_cgfo_ty(watch));
    if (!own->has_task || !ends_in_time(*own)) return done;
    done.wait();
    char *mark = warpvet_sycl_task_mark();
    return queue(*to).memcpy(mark, mark + 1, 1);
}

using Allocator = std::unique_ptr<detail::SYCLMemObjAllocator>;
using Record = detail::type_erased_cgfo_ty;
using Info = detail::v1::SubmissionInfo;
using Place = detail::code_location;
using Accessor = detail::AccessorBaseHost;

} // namespace warpvet_hooks

using namespace warpvet_hooks;

WRAP(_ZNK4sycl3_V15queue22submit_with_event_implERKNS0_6detail19type_erased_cgfo_tyERKNS2_2v114SubmissionInfoERKNS2_13code_locationEb,
     event, submit, const queue *to, const Record &record, const Info &info, const Place &place, bool is_top) {
    return submit(to, record, [&](const Record &own) { return real_submit(to, own, info, place, is_top); });
}

WRAP(_ZNK4sycl3_V15queue25submit_without_event_implERKNS0_6detail19type_erased_cgfo_tyERKNS2_2v114SubmissionInfoERKNS2_13code_locationEb,
     void, submit_quietly, const queue *to, const Record &record, const Info &info, const Place &place, bool is_top) {
    warpvet_hook_submit(to, record, info, place, is_top);
}

WRAP(_ZN4sycl3_V17handler11SetHostTaskEOSt8functionIFvvEE,
     void, task, handler *group, std::function<void()> &&task) {
    real_task(group, watched(group, std::move(task)));
}

WRAP(_ZN4sycl3_V17handler11SetHostTaskEOSt8functionIFvNS0_14interop_handleEEE,
     void, interop_task, handler *group, std::function<void(interop_handle)> &&task) {
    real_interop_task(group, watched(group, std::move(task)));
}

WRAP(_ZN4sycl3_V16detail20associateWithHandlerERNS0_7handlerEPNS1_16AccessorBaseHostENS0_6access6targetE,
     void, associate, handler *group, Accessor *accessor, access::target target) {
    note_accessor(group, accessor);
    real_associate(group, accessor, target);
}

WRAP(_ZN4sycl3_V17handler20associateWithHandlerEPNS0_6detail16AccessorBaseHostENS0_6access6targetE,
     void, require, handler *group, Accessor *accessor, access::target target) {
    note_accessor(group, accessor);
    real_require(group, accessor, target);
}

// With no alignment to ask for, libsycl uses the program's memory and not a copy of it.
WRAP(_ZN4sycl3_V16detail12buffer_plainC2EPvmmRKNS0_13property_listESt10unique_ptrINS1_19SYCLMemObjAllocatorESt14default_deleteIS8_EE,
     void, buffer, detail::buffer_plain *self, void *first, size_t bytes, size_t,
     const property_list &properties, Allocator allocator) {
    real_buffer(self, first, bytes, 1, properties, std::move(allocator));
    // Whoever holds such a buffer's mutex may read its memory.
    if (first && !properties.has_property<property::buffer::use_mutex>())
        static_cast<Buffer *>(self)->own(first, bytes);
}

WRAP(_ZN4sycl3_V16detail12buffer_plainC2ERKSt10shared_ptrIKvEmmRKNS0_13property_listESt10unique_ptrINS1_19SYCLMemObjAllocatorESt14default_deleteISC_EEb,
     void, shared_buffer, detail::buffer_plain *self, const std::shared_ptr<const void> &data,
     size_t bytes, size_t, const property_list &properties, Allocator allocator, bool is_const) {
    real_shared_buffer(self, data, bytes, 1, properties, std::move(allocator), is_const);
    if (data && !properties.has_property<property::buffer::use_mutex>())
        static_cast<Buffer *>(self)->own(data.get(), bytes);
}

WRAP(_ZN4sycl3_V16detail16AccessorBaseHostC2ENS0_2idILi3EEENS0_5rangeILi3EEES6_NS0_6access4modeEPviibmbRKNS0_13property_listE,
     void, accessor, Accessor *self, id<3> offset, range<3> own, range<3> whole, access::mode mode,
     void *buffer, int dimensions, int element, bool is_placeholder, size_t start, bool is_part,
     const property_list &properties) {
    real_accessor(self, offset, own, whole, mode, buffer, dimensions, element, is_placeholder, start,
                  is_part, properties);
    note_newest(self, mode, own == whole && !is_part && !is_placeholder);
}

WRAP(_ZN4sycl3_V16detail16AccessorBaseHostC2ENS0_2idILi3EEENS0_5rangeILi3EEES6_NS0_6access4modeEPviimbRKNS0_13property_listE,
     void, bound_accessor, Accessor *self, id<3> offset, range<3> own, range<3> whole,
     access::mode mode, void *buffer, int dimensions, int element, size_t start, bool is_part,
     const property_list &properties) {
    real_bound_accessor(self, offset, own, whole, mode, buffer, dimensions, element, start, is_part,
                        properties);
    note_newest(self, mode, own == whole && !is_part);
}

// A host accessor's constructor calls this after its base's.
WRAP(_ZN4sycl3_V16detail22addHostAccessorAndWaitEPNS1_16AccessorImplHostE,
     void, open, detail::AccessorImplHost *opened) {
    real_open(opened);
    Accessor *accessor = std::exchange(newest_accessor, nullptr);
    if (!accessor || accessor->impl.get() != opened) return;
    const void *memory = memory_of(accessor);
    count_accessor(memory, true);
    on_last_copy(accessor->impl, [=] { count_accessor(memory, false); });
}

// The simulator stands in for any type of device.
WRAP(_ZN4sycl3_V114cpu_selector_vERKNS0_6deviceE, int, cpu, const device &own) {
    return default_selector_v(own);
}

WRAP(_ZN4sycl3_V122accelerator_selector_vERKNS0_6deviceE, int, accelerator, const device &own) {
    return default_selector_v(own);
}
