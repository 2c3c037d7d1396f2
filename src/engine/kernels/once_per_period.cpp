#include "engine/kernels/once_per_period.h"

#include <array>

#include "engine/kernels/once_per_value.h"
#include "engine/selection.h"

namespace weir::engine {
namespace {

// Gives the times a code for each period, as if they were equal, for once_per_value() to act on.
class OncePerPeriod final : public Function {
 public:
  OncePerPeriod(FunctionPtr function, std::size_t varying, std::int64_t length, ZoneSource zone)
      : function_(once_per_value(std::move(function))),
        varying_(varying),
        length_(length),
        zone_(std::move(zone)) {}

  Column apply(const Call& call) override {
    if (call.arguments[varying_].is_constant || call.rows.size() < 2) return function_->apply(call);
    auto* arguments = call.arena.allocate<Argument>(call.arguments.size());
    std::uninitialized_copy(call.arguments.begin(), call.arguments.end(), arguments);
    arguments[varying_].column = coded(call.arguments[varying_].column, call);
    return function_->apply(
        {{arguments, call.arguments.size()}, call.batch_rows, call.rows, call.arena});
  }

 private:
  struct Period {
    std::int64_t start = kDawn;
    std::uint16_t code = 0;
  };

  // A period that has been pushed out of `recent` merely gets a second code.
  [[nodiscard]] Column coded(const Column& times, const Call& call) const {
    auto* codes = call.arena.allocate<std::uint16_t>(call.batch_rows);
    Word* samples = call.arena.allocate<Word>(call.rows.size());
    std::uint16_t count = 0;
    const auto new_code = [&](Row row) {
      samples[count] = times.values[row];
      return count++;
    };
    LocalClock clock(zone_());
    std::array<Period, 256> recent;
    Period last;
    for (const Row row : non_null_rows(times, call.rows, call.arena)) {
      const std::optional<std::int64_t> local =
          clock.local(static_cast<std::int64_t>(times.values[row]));
      if (local && (*local < last.start || *local >= last.start + length_)) {
        const std::int64_t number = floor_divide(*local, length_);
        Period& known = recent[static_cast<std::uint64_t>(number) % recent.size()];
        if (known.start != number * length_) known = {number * length_, new_code(row)};
        last = known;
      }
      codes[row] = local ? last.code : new_code(row);
    }
    return {times.values, times.nulls, codes, {samples, count}};
  }

  FunctionPtr function_;
  std::size_t varying_;
  std::int64_t length_;
  ZoneSource zone_;
};

}  // namespace

FunctionPtr once_per_period(FunctionPtr function, std::size_t varying, std::int64_t length,
                            ZoneSource zone) {
  return std::make_unique<OncePerPeriod>(std::move(function), varying, length, std::move(zone));
}

}  // namespace weir::engine
