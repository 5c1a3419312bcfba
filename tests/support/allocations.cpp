#include <cstddef>
#include <cstdlib>
#include <new>

namespace {
thread_local std::size_t count = 0;
}

namespace testing {
std::size_t allocations() { return count; }
}  // namespace testing

#ifdef PROBEDYN_COUNTS_ALLOCATIONS
// The linker's --wrap sends this program's calls here, and fixes these names.
extern "C" {
void* __real_malloc(std::size_t size);
void* __real_calloc(std::size_t number, std::size_t size);
void* __real_realloc(void* memory, std::size_t size);
void* __wrap_malloc(std::size_t size) { return ++count, __real_malloc(size); }
void* __wrap_calloc(std::size_t number, std::size_t size) { return ++count, __real_calloc(number, size); }
void* __wrap_realloc(void* memory, std::size_t size) { return ++count, __real_realloc(memory, size); }
}

// The standard library's own operator new calls malloc from a shared object, which --wrap does not reach.
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size > 0 ? size : 1);
}
void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, const std::nothrow_t&) noexcept { std::free(memory); }
#endif
