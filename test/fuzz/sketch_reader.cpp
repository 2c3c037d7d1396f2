// The readers of sketches, behind their checksum. Any bytes are refused, or give a sketch that
// answers, merges and grows, and then writes what can be read again.
//
// The input is tried as it is, and as changes to a sound sketch that its first byte chooses.
#include <numeric>
#include <vector>

#include "../unit/sketch_fixture.h"

namespace weir::engine {
namespace {

std::vector<std::string> sound_sketches() {
  std::vector<std::string> stored;
  for (const int size : {3, 400}) {
    std::vector<double> values(size);
    std::iota(values.begin(), values.end(), 0);
    for (const SketchShape& shape : kSmallShapes)
      stored.push_back(stored_form(*sketch_of(shape, values)));
    stored.push_back(stored_form(*sketch_of({&kHistogram, {4}}, values)));
  }
  return stored;
}

}  // namespace
}  // namespace weir::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<std::string> sound = weir::engine::sound_sketches();
  weir::engine::exercise_sketch({reinterpret_cast<const char*>(data), size});
  if (size == 0) return 0;
  std::string changed = sound[data[0] % sound.size()];
  for (std::size_t i = 1, place = 0; i + 1 < size; i += 2) {
    place = (place + data[i]) % changed.size();
    changed[place] = static_cast<char>(data[i + 1]);
  }
  weir::engine::exercise_sketch(changed);
  return 0;
}
