// A join's run against a sorted vector.
#include "engine/join_run.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <tuple>
#include <vector>

#include "engine/bytes.h"

namespace weir::engine {
namespace {

// Rank, row, copies and matches.
using Model = std::vector<std::tuple<std::int64_t, std::string, std::int64_t, std::int64_t>>;

JoinRun new_run() { return {true, std::pmr::new_delete_resource()}; }

Model contents(const JoinRun& run) {
  Model entries;
  for (std::size_t place = JoinRun::begin(); place < run.end(); place = run.at(place).end) {
    const JoinRun::Entry entry = run.at(place);
    entries.emplace_back(entry.rank, entry.row, entry.copies, run.matches(entry));
  }
  return entries;
}

TEST(JoinRun, FollowsRandomChanges) {
  std::mt19937_64 random(1);
  JoinRun run = new_run();
  Model model;
  for (int step = 0; step < 3000; ++step) {
    const auto rank = static_cast<std::int64_t>(random() % 9) - 4;
    const std::string row(random() % 4 * 59, 'x');
    const auto known = std::ranges::find_if(model, [&](const auto& entry) {
      return std::get<0>(entry) == rank && std::get<1>(entry) == row;
    });
    const std::size_t place = run.find(rank, row);
    ASSERT_EQ(place == run.end(), known == model.end());
    if (known == model.end()) {
      run.insert(rank, row, step);
      const auto later = [&](const auto& entry) { return std::get<0>(entry) > rank; };
      model.emplace(std::ranges::find_if(model, later), rank, row, 1, step);
    } else if (random() % 2 == 0) {
      run.set_copies(run.at(place), 0);
      model.erase(known);
    } else {
      run.set_copies(run.at(place), std::get<2>(*known) = std::int64_t{1} << (random() % 40));
    }
    ASSERT_EQ(contents(run), model);
    ASSERT_TRUE(model.empty() || run.last_rank() == std::get<0>(model.back()));
  }
}

TEST(JoinRun, IsCutBetweenRanksUnlessTheyMayPart) {
  JoinRun run = new_run();
  for (int i = 0; i < 10; ++i) run.insert(5, "row", i);
  EXPECT_EQ(run.middle(false), run.end());
  EXPECT_LT(run.middle(true), run.end());
  run.insert(2, "first", 0);
  JoinRun front = new_run();
  run.move_front(run.middle(false), front);
  EXPECT_EQ(contents(front), (Model{{2, "first", 1, 0}}));
  EXPECT_EQ(front.last_rank(), 2);
  EXPECT_EQ(contents(run).size(), 10);
}

TEST(JoinRun, LoadsOnlyWholeEntries) {
  JoinRun run = new_run();
  run.insert(7, "a row", 3);
  const std::string bytes(run.bytes());
  JoinRun loaded = new_run();
  for (std::size_t size = JoinRun::begin() + 1; size < bytes.size(); ++size)
    EXPECT_THROW(loaded.load(std::string_view(bytes).substr(0, size)), CorruptData);
  EXPECT_THROW(loaded.load("\2" + bytes.substr(1)), CorruptData);
  loaded.load(bytes);
  EXPECT_EQ(contents(loaded), contents(run));
}

}  // namespace
}  // namespace weir::engine
