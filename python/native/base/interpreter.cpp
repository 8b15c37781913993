#include "python/native/base/interpreter.h"

#include <array>
#include <chrono>
#include <cstdint>

#include "runtime/base/embedder.h"

namespace gs::python {
namespace {

// An entry of the cache from bytecode instructions to source lines. It holds a reference to the
// code object, so that no other code object can take its address.
struct CachedLine {
  PyCodeObject* code = nullptr;
  int instruction = 0;
  LineId line = 0;  // Zero inside the package.
};

std::array<CachedLine, 2048> line_cache;
PyObject* package_prefix;

LineId describe_instruction(PyCodeObject* code, int instruction) {
  if (PyUnicode_Tailmatch(code->co_filename, package_prefix, 0, PY_SSIZE_T_MAX, -1) == 1) return 0;
  const Object file(PyUnicode_AsEncodedString(code->co_filename, "utf-8", "backslashreplace"));
  return intern_line(PyBytes_AS_STRING(file.get()), PyCode_Addr2Line(code, instruction));
}

LineId line_of(PyFrameObject* frame) {
  PyCodeObject* const code = PyFrame_GetCode(frame);
  Py_DECREF(code);  // The frame keeps it alive.
  const int instruction = PyFrame_GetLasti(frame);
  const uintptr_t hash = (reinterpret_cast<uintptr_t>(code) >> 4) * 31 + (instruction >> 1);
  CachedLine& known = line_cache[hash % line_cache.size()];
  if (known.code == code && known.instruction == instruction) return known.line;
  const LineId line = describe_instruction(code, instruction);
  Py_INCREF(code);
  Py_XDECREF(std::exchange(known, {code, instruction, line}).code);
  return line;
}

LineId find_line() {
  if (PyGILState_Check() == 0) return 0;
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    if (const LineId line = line_of(frame); line != 0) return line;
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);  // It is still running.
  }
  return 0;
}

// Checks for signals such as Ctrl-C, and lets other threads run. A backward pass of small nodes
// would otherwise never release the GIL. It does so only every 10 ms, which is longer than Python's
// switch interval: by then a waiting thread has requested the GIL, and is sure to get it.
void poll() {
  using Clock = std::chrono::steady_clock;
  static uint8_t calls = 0;
  static Clock::time_point next_turn;
  if (PyGILState_Check() == 0) return;
  if (++calls == 0 && Clock::now() >= next_turn) {
    PyEval_RestoreThread(PyEval_SaveThread());
    next_turn = Clock::now() + std::chrono::milliseconds(10);
  }
  check(PyErr_CheckSignals());
}

}  // namespace

void install_interpreter_hooks(PyObject* package_folder) {
  package_prefix = Py_NewRef(package_folder);
  embedder_hooks = {
      .current_line = find_line,
      .poll = poll,
      .unlock = []() -> void* { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; },
      .relock = [](void* state) { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); },
  };
}

}  // namespace gs::python
