// The trees against lists of entries. A state here is all its entries in a row, so that it shows
// their order too.
#include "engine/aggregates/state_trees.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace weir::engine {
namespace {

constexpr char kPoison = '!';

class MapStore final : public NodeStore {
 public:
  Place read(std::int64_t id, std::string& bytes) override {
    ++touched;
    bytes = nodes.at(id);
    return id;
  }
  std::int64_t new_id() override { return ++last_id_; }
  void write(std::span<const Node> written) override {
    for (const Node& node : written) {
      ++touched;
      EXPECT_EQ(nodes.contains(node.id), node.place != kNoPlace);
      nodes[node.id] = node.bytes;
    }
  }
  void erase(std::span<const Place> places) override {
    for (const Place place : places) EXPECT_EQ(nodes.erase(static_cast<std::int64_t>(place)), 1U);
  }

  std::map<std::int64_t, std::string> nodes;
  std::size_t touched = 0;

 private:
  std::int64_t last_id_ = 0;
};

void append(std::string& state, const TreeItem& item, bool is_state) {
  for (std::int64_t i = is_state ? 1 : item.count; i > 0; --i) state += item.bytes;
}

class Concatenation final : public NodeFolder {
 public:
  void fold(std::span<const std::span<const TreeItem>> nodes, bool of_states,
            std::span<std::string_view> states, Arena& arena) override {
    ++calls;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      std::string state;
      for (const TreeItem& item : nodes[i]) append(state, item, of_states);
      if (state.find(kPoison) != std::string::npos) continue;
      states[i] = copy_bytes(std::string_view(state).substr(0, longest), arena);
    }
  }

  std::size_t longest = std::string::npos;
  int calls = 0;
};

struct Forest {
  explicit Forest(const TreeOptions& options, std::size_t groups, bool folds = true)
      : trees(options, store, folds ? &folder : nullptr, std::pmr::new_delete_resource()) {
    trees.grow(groups);
  }

  std::string contents(GroupId group) {
    std::string all;
    cover_tree(NodeReader(trees.root(group)), store,
               [&](const TreeItem& item, bool is_state) { append(all, item, is_state); });
    return all;
  }

  MapStore store;
  Concatenation folder;
  StateTrees trees;
  Arena arena;
};

using Model = std::multimap<std::int64_t, std::string>;

std::string contents_of(const Model& model) {
  std::string all;
  for (const auto& [key, bytes] : model) all += bytes;
  return all;
}

void check_random_changes(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const bool by_bytes = seed % 2 == 0;
  const bool rising = !by_bytes && seed % 3 != 0;
  std::vector<Model> models(3);
  Forest forest({by_bytes, 40 + random() % 200, 20 + random() % 100, 1 + random() % 20000},
                models.size(), seed % 5 != 0);
  std::int64_t clock = -500;
  const auto remove = [&](GroupId group, Model::iterator entry) {
    if (!by_bytes) entry = models[group].lower_bound(entry->first);
    forest.trees.change(group, entry->first, by_bytes ? entry->second : "", -1);
    models[group].erase(entry);
  };
  for (int step = 0; step < 40; ++step) {
    const unsigned leaving = step / 10 % 2 == 0 ? 25 : 70;
    for (std::size_t left = random() % 150; left > 0; --left) {
      const GroupId group = random() % models.size();
      Model& model = models[group];
      if (random() % 1500 == 0) {
        forest.trees.clear(group);
        model.clear();
      } else if (!model.empty() && random() % 100 < leaving) {
        remove(group, std::next(model.begin(), rising ? 0 : random() % model.size()));
      } else {
        const std::uint64_t value = random() % 300;
        const std::string bytes = std::to_string(value) + (value == 7 ? kPoison : ',');
        clock += static_cast<std::int64_t>(random() % 2);
        const std::int64_t key = rising ? clock : static_cast<std::int64_t>(value / 3) - 50;
        const Weight weight = random() % 8 == 0 ? 3 : 1;
        forest.trees.change(group, key, bytes, weight);
        for (Weight i = 0; i < weight; ++i) model.emplace(key, bytes);
      }
    }
    forest.trees.flush(forest.arena);
    for (GroupId group = 0; group < models.size(); ++group) {
      std::string actual = forest.contents(group);
      std::string expected = contents_of(models[group]);
      if (by_bytes) {  // The entries of one key are in no order.
        std::ranges::sort(actual);
        std::ranges::sort(expected);
      }
      ASSERT_EQ(actual, expected) << "seed " << seed << ", step " << step;
    }
  }
  for (GroupId group = 0; group < models.size(); ++group) {
    while (!models[group].empty()) remove(group, models[group].begin());
  }
  forest.trees.flush(forest.arena);
  EXPECT_TRUE(forest.store.nodes.empty());
  EXPECT_EQ(forest.trees.root(0), "");
}

TEST(StateTrees, FollowRandomChanges) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) check_random_changes(seed);
}

TEST(StateTrees, KeepASmallGroupInItsRoot) {
  Forest forest({}, 2);
  for (int key = 0; key < 20; ++key) forest.trees.change(0, key, "ab", 1);
  forest.trees.flush(forest.arena);
  EXPECT_EQ(forest.store.touched, 0U);
  EXPECT_EQ(forest.folder.calls, 0);

  std::string saved;
  ByteWriter out(saved);
  forest.trees.save(0, out);
  ByteReader in(saved);
  forest.trees.load(1, in);
  EXPECT_EQ(forest.contents(1), forest.contents(0));
}

TEST(StateTrees, SlideAtACostThatFollowsTheChange) {
  constexpr int kWindow = 100000;
  Forest forest({}, 1);
  forest.folder.longest = 4;
  for (int key = 0; key < kWindow; ++key) forest.trees.change(0, key, "abcd", 1);
  forest.trees.flush(forest.arena);
  EXPECT_EQ(forest.folder.calls, 2);
  for (int key = 0; key < 500; ++key) {
    forest.store.touched = 0;
    forest.trees.change(0, kWindow + key, "abcd", 1);
    forest.trees.change(0, key, "", -1);
    forest.trees.flush(forest.arena);
    ASSERT_LE(forest.store.touched, 10U);
  }
  EXPECT_LE(forest.store.nodes.size(), kWindow / 125U);

  for (int key = 500; key < kWindow + 497; ++key) forest.trees.change(0, key, "", -1);
  forest.trees.flush(forest.arena);
  EXPECT_TRUE(forest.store.nodes.empty());
  EXPECT_EQ(forest.contents(0), "abcdabcdabcd");
}

TEST(StateTrees, RefuseToRemoveWhatIsNotThere) {
  for (const bool by_bytes : {false, true}) {
    Forest forest({by_bytes}, 1);
    forest.trees.change(0, 1, "a", 1);
    forest.trees.change(0, by_bytes ? 1 : 2, "b", -1);
    EXPECT_THROW(forest.trees.flush(forest.arena), CorruptData);
  }
}

TEST(StateTrees, RefuseADamagedNode) {
  Arena arena;
  const std::string node(
      write_node(1, std::array{TreeItem{1, 2, "a", 5}, TreeItem{9, 2, "b", 6}}, arena));
  const auto read = [](std::string_view bytes, int level) {
    for (NodeReader reader(bytes, level); reader.remaining() > 0;) reader.next();
  };
  read(node, 1);
  EXPECT_THROW(read(node, 0), CorruptData);
  EXPECT_THROW(read(node + 'x', 1), CorruptData);
  for (std::size_t size = 0; size < node.size(); ++size) {
    EXPECT_THROW(read(node.substr(0, size), 1), CorruptData);
  }
}

}  // namespace
}  // namespace weir::engine
