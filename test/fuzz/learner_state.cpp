// The stored form of the learners. An input picks a learner and trains it for a while, and its
// other bytes then overwrite parts of the state, which gets a valid checksum. What still loads must
// learn on, give a result or a clear error, and be saved again. An undamaged state must go on
// exactly.
#include <array>
#include <cstdlib>

#include "engine/models/learner.h"
#include "engine/models/model.h"
#include "engine/seal.h"

namespace weir::engine::models {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void train(Learner& learner, unsigned first, unsigned count) {
  constexpr std::array<std::string_view, 3> kLabels{"0", "1", "2"};
  std::vector<double> x(learner.setup().features);
  for (unsigned row = first; row < first + count; ++row) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(row * (7 + 4 * i) % 23);
    learner.add(learner.setup(), {x, x[0], kLabels[static_cast<std::size_t>(x[0]) / 8]});
  }
}

void check_state(std::string_view input) {
  if (input.size() < 2) return;
  ByteReader in(input);
  const auto algorithm = static_cast<Algorithm>(1 + in.fixed<std::uint8_t>() % 5);
  const unsigned rows = 1 + 3U * in.fixed<std::uint8_t>();
  std::pmr::monotonic_buffer_resource memory;
  Learner& original =
      Learner::make({algorithm, 2, algorithm == Algorithm::kKMeans ? 2 : 0.5}, &memory);
  train(original, 0, rows);

  const std::string saved = original.save();
  std::string bytes(unsealed(saved));
  while (in.remaining() >= 3) {
    const std::size_t place = in.fixed<std::uint16_t>() % bytes.size();
    bytes[place] = in.fixed<char>();
  }
  seal(bytes);
  try {
    Learner& loaded = Learner::load(bytes, &memory);
    train(loaded, rows, 40);
    const std::string result = loaded.result();
    if (bytes == saved) {
      train(original, rows, 40);
      require(loaded.save() == original.save() && result == original.result());
    }
    Learner::load(loaded.save(), &memory);
    if (loaded.setup().algorithm != Algorithm::kDrift) const Model model(result);
  } catch (const CorruptData&) {
    require(bytes != saved);
  } catch (const ModelError&) {
    require(bytes != saved);
  }
}

}  // namespace
}  // namespace weir::engine::models

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weir::engine::models::check_state({reinterpret_cast<const char*>(data), size});
  return 0;
}
