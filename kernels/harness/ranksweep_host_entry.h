// Appended to a host kernel, so that it can be called as a CUDA kernel is: with an array of
// pointers to its arguments.
#include <cstddef>
#include <type_traits>
#include <utility>

namespace ranksweep_entry {

template <typename T>
T argument(const void* address) {
  std::remove_const_t<T> value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
constexpr std::size_t kind = std::is_pointer_v<T>          ? 'p'
                             : std::is_floating_point_v<T> ? 'f'
                             : std::is_scalar_v<T>         ? 'i'
                                                           : 's';

template <typename... Parameters>
void call(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments) {
  static_assert(!(std::is_reference_v<Parameters> || ...), "kernels take arguments by value");
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    kernel(argument<Parameters>(arguments[I])...);
  }
  (std::index_sequence_for<Parameters...>{});
}

template <typename... Parameters>
const std::size_t* signature(void (*)(Parameters...)) {
  static constexpr std::size_t sizes_and_kinds[]{sizeof(Parameters) << 8 | kind<Parameters>..., 0};
  return sizes_and_kinds;
}

}  // namespace ranksweep_entry

extern "C" void ranksweep_call(void** arguments) {
  ranksweep_entry::call(RANKSWEEP_ENTRY, arguments);
}

extern "C" const std::size_t* ranksweep_signature() {
  return ranksweep_entry::signature(RANKSWEEP_ENTRY);
}
