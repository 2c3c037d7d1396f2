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
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = static_cast<double>(row * (7 + 4 * i) % (23 - 4 * i % 20));
    learner.add(learner.setup(), {x, x[0], kLabels[static_cast<std::size_t>(x[0]) / 8]});
  }
}

struct Sample {
  unsigned rows;
  std::string saved;
  std::string saved_later;
};

constexpr unsigned kLaterRows = 40;

// The later rows take some past the end of a block, a summary or a leaf's wait.
std::vector<Sample> trained_samples() {
  std::vector<Sample> samples;
  for (std::uint8_t number = 1; number <= 5; ++number) {
    const auto algorithm = static_cast<Algorithm>(number);
    for (const unsigned rows : {1, 100, 590, 1000}) {
      std::pmr::monotonic_buffer_resource memory;
      Learner& learner =
          Learner::make({algorithm, 2, algorithm == Algorithm::kKMeans ? 1 : 0.5}, &memory);
      train(learner, 0, rows);
      const std::string saved = learner.save();
      train(learner, rows, kLaterRows);
      samples.push_back({rows, saved, learner.save()});
    }
  }
  return samples;
}

void check_state(std::string_view input) {
  static const std::vector<Sample> kSamples = trained_samples();
  if (input.empty()) return;
  ByteReader in(input);
  const Sample& sample = kSamples[in.fixed<std::uint8_t>() % kSamples.size()];
  const std::string& saved = sample.saved;
  std::pmr::monotonic_buffer_resource memory;
  std::string bytes(unsealed(saved));
  while (in.remaining() >= 3) {
    const std::size_t place = in.fixed<std::uint16_t>() % bytes.size();
    bytes[place] = in.fixed<char>();
  }
  seal(bytes);
  try {
    Learner& loaded = Learner::load(bytes, &memory);
    train(loaded, sample.rows, kLaterRows);
    const std::string result = loaded.result();
    require(bytes != saved || loaded.save() == sample.saved_later);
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
