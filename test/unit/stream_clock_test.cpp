// How events and the wall clock move a stream's time.
#include "engine/stream_clock.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace weir::engine {
namespace {

class StreamClockTest : public testing::Test {
 protected:
  std::int64_t below(int bound) { return static_cast<std::int64_t>(random_() % bound); }
  std::int64_t or_else(std::int64_t special, std::int64_t usual) {
    return below(4) == 0 ? special : usual;
  }
  StreamClock any_clock() {
    const std::int64_t clock = or_else(kDawn, below(200));
    return {{clock, add_time(clock, -below(50))},
            below(100),
            below(100),
            {or_else(0, 1), below(20), or_else(kNever, below(50)), or_else(kNever, below(50))}};
  }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(StreamClockTest, ColumnsAndTheGreatestTimeAgreeWithCountingOneByOne) {
  for (int round = 0; round < 2000; ++round) {
    const TimeFold start = any_clock().fold_at({100, below(20) - 10});
    std::vector<Word> events(1 + below(20));
    for (Word& event : events) event = or_else(below(2) == 0 ? kDawn : kNever, below(300) - 50);
    std::vector<Word> clocks(events.size());
    std::vector<Word> watermarks(events.size());
    start.fill_clocks(events, clocks.data());
    start.fill_watermarks(clocks, watermarks.data());

    TimeFold one_by_one = start;
    for (std::size_t i = 0; i < events.size(); ++i) {
      one_by_one.count(static_cast<std::int64_t>(events[i]));
      ASSERT_EQ(static_cast<std::int64_t>(clocks[i]), one_by_one.time.clock);
      ASSERT_EQ(static_cast<std::int64_t>(watermarks[i]), one_by_one.time.watermark);
    }
    TimeFold at_once = start;
    at_once.count(start.greatest(events));
    ASSERT_EQ(at_once, one_by_one);
    ASSERT_NE(at_once.time.clock, kNever);
  }
}

TEST_F(StreamClockTest, AnAlarmRingsAtItsWallTimeAndNoSooner) {
  for (int round = 0; round < 20000; ++round) {
    const StreamClock clock = any_clock();
    const Alarm alarm{or_else(kNever, below(300)), or_else(kNever, below(300))};
    const std::int64_t offset = below(20) - 10;
    const std::int64_t time = clock.wall_time_of(alarm, offset);
    for (const std::int64_t wall : {std::int64_t{-100}, below(600), std::int64_t{10000}}) {
      ASSERT_EQ(alarm.rings_at(clock.at({wall, offset})), wall >= time);
    }
    if (time == kDawn || time == kNever) continue;
    ASSERT_TRUE(alarm.rings_at(clock.at({time, offset})));
    ASSERT_FALSE(alarm.rings_at(clock.at({time - 1, offset})));
  }
}

TEST_F(StreamClockTest, IdlenessCountsFromTheTimeoutOrFromWhenThatWasSet) {
  StreamClock clock{{10, 5}, 100, 100, {1, 5, 30, kNever}};
  EXPECT_EQ(clock.at({130}), (Time{10, 5}));
  EXPECT_EQ(clock.at({137}), (Time{17, 12}));
  clock.wake(140);
  EXPECT_EQ(clock.at({170}), (Time{20, 15}));
  clock.change_rules({1, 50, kNever, kNever}, {172});
  EXPECT_EQ(clock.at({500}), (Time{22, 17}));
  clock.change_rules({1, 50, 30, kNever}, {500});
  EXPECT_EQ(clock.at({501}), (Time{23, 17}));
}

}  // namespace
}  // namespace weir::engine
