// Loads OpenBLAS and calls it, safely with many threads, across fork and at exit.
#include "kernels/devices/cpu/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>

#include "runtime/base/message.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

// The values of the CBLAS enumerations.
constexpr int kRowMajor = 101;
constexpr int kNoTrans = 111;
constexpr int kTrans = 112;

#ifdef GS_BUNDLED_BLAS
constexpr const char* kPrefix = "scipy_";
std::string library_path() { return beside_library("libgradsmith_openblas.so"); }
#else
constexpr const char* kPrefix = "";
std::string library_path() { return "libopenblas.so.0"; }
#endif

// While it loads, OpenBLAS starts a spinning thread for each CPU that it may run on. We use none of
// those threads, so this pins the caller to one CPU for the time of the dlopen.
void* open_on_one_cpu(const std::string& path) {
  cpu_set_t all;
  cpu_set_t one;
  CPU_ZERO(&one);
  const int current = sched_getcpu();
  const bool can_pin = current >= 0 && sched_getaffinity(0, sizeof all, &all) == 0;
  if (can_pin) {
    CPU_SET(current, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (can_pin) sched_setaffinity(0, sizeof all, &all);
  if (handle == nullptr) fail<RuntimeError>("cannot load OpenBLAS: {}", dlerror());
  return handle;
}

template <class Function>
Function* find(void* library, const std::string& name) {
  void* symbol = dlsym(library, (kPrefix + name).c_str());
  if (symbol == nullptr) fail<RuntimeError>("OpenBLAS lacks {}", name);
  return reinterpret_cast<Function*>(symbol);
}

// A thread holds one of these while it is inside OpenBLAS, which avoids three failures:
// - OpenBLAS aborts if more threads call it than it has buffers for, so the guard limits them.
// - At exit it frees its buffers, even under a daemon thread, so the exit waits for all guards.
// - A child that is forked during a call or the loading inherits locks that nobody will release,
//   so a fork waits for all guards too.
class BlasGuard {
 public:
  BlasGuard() {
    while (true) {
      int now = inside.load();
      if (now >= kCapacity) {
        inside.wait(now);
      } else if (inside.compare_exchange_weak(now, now + 1)) {
        return;
      }
    }
  }
  BlasGuard(const BlasGuard&) = delete;
  BlasGuard& operator=(const BlasGuard&) = delete;
  ~BlasGuard() {
    if (inside.fetch_sub(1) >= kCapacity) inside.notify_all();
  }

  // False once the process is exiting. The holder must then not call OpenBLAS.
  bool is_valid() const { return !closed.load(); }

  static void watch_exit() {
    std::atexit([] {
      closed.store(true);
      while (inside.load() > 0) std::this_thread::yield();
    });
  }

 private:
  static constexpr int kCapacity = 64;
  // A fork adds this to `inside`, to keep new callers out.
  static constexpr int kFork = 2 * kCapacity;

  static void before_fork() {
    inside.fetch_add(kFork);
    for (int now = 0; (now = inside.load()) % kFork != 0;) inside.wait(now);
  }
  static void in_parent() {
    inside.fetch_sub(kFork);
    inside.notify_all();
  }
  static void in_child() { inside.store(0); }

  static inline std::atomic<int> inside{0};
  static inline std::atomic<bool> closed{false};
  static inline const int watching_forks = pthread_atfork(before_fork, in_parent, in_child);
};

void* library() {
  static void* const handle = [] {
    void* opened = open_on_one_cpu(library_path());
    find<void(int)>(opened, "openblas_set_num_threads")(1);
    BlasGuard::watch_exit();
    return opened;
  }();
  return handle;
}

// How BLAS is told about a matrix: a transpose flag and a leading dimension.
struct BlasLayout {
  int order;
  int leading;
};

std::optional<BlasLayout> layout_of(int64_t rows, int64_t columns, int64_t row_stride,
                                    int64_t column_stride) {
  // Gives the leading dimension, or 0 if there is none. The stride of an axis of size 1 is ignored.
  const auto leading = [](int64_t lines, int64_t length, int64_t between, int64_t within) {
    const int64_t size = lines == 1 ? length : between;
    return (within == 1 || length == 1) && size >= length && size <= INT_MAX ? int(size) : 0;
  };
  if (const int size = leading(rows, columns, row_stride, column_stride)) return {{kNoTrans, size}};
  if (const int size = leading(columns, rows, column_stride, row_stride)) {
    return {{kTrans, size}};
  }
  return std::nullopt;
}

template <class T>
bool multiply(const GemmArgs<T>& p, const std::string& letter) {
  using GemmFunction =
      void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  using GemvFunction = void(int, int, int, int, T, const T*, int, const T*, int, T, T*, int);

  const auto a = layout_of(p.m, p.k, p.a.row_stride, p.a.column_stride);
  const auto b = layout_of(p.k, p.n, p.b.row_stride, p.b.column_stride);
  if (!a || !b || std::max({p.m, p.n, p.k, p.c.row_stride}) > INT_MAX) return false;
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 36
  // Before glibc 2.36, a fork that waited for the loading would hold a lock that the loading needs.
  // So the library is loaded outside the guard.
  library();
#endif
  const BlasGuard guard;
  if (!guard.is_valid()) return false;
  static GemmFunction* const gemm = find<GemmFunction>(library(), "cblas_" + letter + "gemm");
  static GemvFunction* const gemv = find<GemvFunction>(library(), "cblas_" + letter + "gemv");
  const auto m = static_cast<int>(p.m);
  const auto n = static_cast<int>(p.n);
  const auto k = static_cast<int>(p.k);
  const auto c_leading = static_cast<int>(p.c.row_stride);
  const T beta = p.start.data != nullptr ? 1 : 0;
  if (p.start.data != nullptr && p.start.data != p.c.data) {
    for (int64_t i = 0; i < p.m; ++i) std::copy_n(&p.start.at(i, 0), p.n, &p.c.at(i, 0));
  }

  // gemm is several times slower than gemv on a single row or column.
  if (m == 1 && k > 1) {
    const bool as_is = b->order == kNoTrans;
    gemv(kRowMajor, as_is ? kTrans : kNoTrans, as_is ? k : n, as_is ? n : k, 1, p.b.data,
         b->leading, p.a.data, static_cast<int>(p.a.column_stride), beta, p.c.data, 1);
  } else if (n == 1 && k > 1) {
    const bool as_is = a->order == kNoTrans;
    gemv(kRowMajor, a->order, as_is ? m : k, as_is ? k : m, 1, p.a.data, a->leading, p.b.data,
         static_cast<int>(p.b.row_stride), beta, p.c.data, c_leading);
  } else {
    gemm(kRowMajor, a->order, b->order, m, n, k, 1, p.a.data, a->leading, p.b.data, b->leading,
         beta, p.c.data, c_leading);
  }
  return true;
}

}  // namespace

bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  return layout_of(rows, columns, row_stride, column_stride).has_value();
}

bool blas_multiply(const GemmArgs<float>& product) { return multiply(product, "s"); }
bool blas_multiply(const GemmArgs<double>& product) { return multiply(product, "d"); }

}  // namespace gs::cpu
