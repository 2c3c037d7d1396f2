// Functions of moving frames against computing each frame anew.
#include "engine/aggregates/frame_function.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "engine/aggregates/aggregate_kernels.h"
#include "engine/memory.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Cell = std::optional<Word>;
using Cells = std::span<const Cell>;

constexpr std::array<Layout, 1> kOneWord{};

std::pmr::memory_resource* heap() { return std::pmr::new_delete_resource(); }

// Moves the frame by random steps, and now and then goes on with a function made from saved bytes.
void check(const std::function<FrameFunctionPtr()>& make, bool start_moves,
           const std::function<Cell(Cells)>& expected) {
  constexpr GroupId kPartition = 2;
  std::mt19937_64 random(1);
  Arena arena;
  RowDeque rows(kOneWord, heap());
  std::vector<Cell> cells;
  Frame frame;
  FrameFunctionPtr function = make();
  function->grow(kPartition + 1);
  for (int turn = 0; turn < 3000; ++turn) {
    cells.push_back(random() % 5 == 0 ? Cell() : Cell(random() % 1000));
    rows.push([&](std::size_t) { return cells.back(); });
    const auto up_to = [&](std::int64_t from, std::int64_t limit) {
      return from + static_cast<std::int64_t>(random() % (limit - from + 1));
    };
    const Frame from = frame;
    frame.end = up_to(frame.end, rows.end());
    if (start_moves && random() % 4 == 0) frame.start = up_to(frame.start, frame.end);
    function->move(from, {kPartition, rows, frame}, arena);
    rows.drop_before(function->first_needed(frame));

    if (random() % 50 == 0) {
      std::string saved;
      ByteWriter out(saved);
      function->save(kPartition, out);
      function = make();
      function->grow(kPartition + 1);
      ByteReader in(saved);
      function->load(kPartition, in);
      function->restore({kPartition, rows, frame}, arena);
    }
    ASSERT_EQ(function->value({kPartition, rows, frame}, arena),
              expected(Cells(cells).subspan(frame.start, frame.end - frame.start)));
    arena.reset();
  }
}

Cell count_of(Cells cells) { return std::ranges::count_if(cells, &Cell::has_value); }
Cell greatest_of(Cells cells) { return cells.empty() ? Cell() : std::ranges::max(cells); }
std::unique_ptr<Aggregate> make_greatest() { return make_integer_extreme(Extreme::kMax, heap()); }

TEST(FrameFunction, RunningNeedsNoRowTwice) {
  check([] { return make_running(make_greatest(), {{0}}); }, false, greatest_of);
}

TEST(FrameFunction, RetractingTakesRowsBack) {
  check([] { return make_retracting(make_count(heap()), {{0}}); }, true, count_of);
}

TEST(FrameFunction, TwoStacksForgetWhatHasLeft) {
  check([] { return make_two_stacks(make_greatest, {{0}}, heap()); }, true, greatest_of);
  check([] { return make_two_stacks([] { return make_count(heap()); }, {{0}}, heap()); }, true,
        count_of);
}

TEST(FrameFunction, ValuesGoByPlace) {
  check([] { return make_nth_value(0, 3); }, true,
        [](Cells cells) { return cells.size() < 3 ? Cell() : cells[2]; });
  check([] { return make_last_value(0); }, true,
        [](Cells cells) { return cells.empty() ? Cell() : cells.back(); });
}

TEST(RowDeque, OwnsItsValuesAndGivesBackTheirMemory) {
  constexpr std::array<Layout, 2> kLayouts{{{Layout::Kind::kVarlena}, {Layout::Kind::kFixed, 3}}};
  CountedMemory memory;
  {
    RowDeque rows(kLayouts, &memory);
    rows.restart(100);
    Arena arena;
    for (int number = 100; number < 1000; ++number) {
      rows.push([&](std::size_t column) {
        return value_from_bytes(kLayouts[column], std::to_string(number), arena);
      });
      arena.reset();
      rows.drop_before(number - 4);
      const std::string oldest = std::to_string(std::max(number - 4, 100));
      for (std::size_t column = 0; column < kLayouts.size(); ++column) {
        const Word value = rows.column(column, rows.begin(), 1, arena).values[0];
        ASSERT_EQ(value_bytes(kLayouts[column], value), oldest);
      }
    }
    EXPECT_LT(memory.bytes(), 1000);
  }
  EXPECT_EQ(memory.bytes(), 0);
}

}  // namespace
}  // namespace weir::engine
