// The server's lists and node trees, with C++ types. All of it raises.
#pragma once

#include <span>

#include "pg/server.h"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace weir::pg {

// for (TargetEntry* entry : each<TargetEntry>(list)), over a list that does not change meanwhile.
template <typename T>
std::span<T*> each(const List* list) {
  static_assert(sizeof(ListCell) == sizeof(void*));
  if (list == NIL) return {};
  return {reinterpret_cast<T**>(list->elements), static_cast<std::size_t>(list->length)};
}

// A node as the type that the caller knows it to be, or as one of its base types.
template <typename T = Node>
T* as(const void* node) {
  return static_cast<T*>(const_cast<void*>(node));
}

template <typename T>
T* copy(const T* node) {
  return static_cast<T*>(copyObjectImpl(node));
}

namespace detail {
#if PG_VERSION_NUM >= 160000
using Walker = tree_walker_callback;
using Mutator = tree_mutator_callback;
#else
using Walker = bool (*)();
using Mutator = Node* (*)();
#endif

template <typename Callback, typename Visit>
Callback callback() {
  const auto function =
      +[](Node* node, void* visit) { return (*static_cast<Visit*>(visit))(node); };
  return reinterpret_cast<Callback>(reinterpret_cast<void (*)()>(function));
}
}  // namespace detail

// Calls `visit(Node*)`, which must not throw and may get a null pointer, on each child of an
// expression or a Query, until it returns true. `flags` are the server's QTW_ flags.
template <typename Visit>
bool walk_children(Node* node, Visit& visit, int flags = 0) {
  const auto walker = detail::callback<detail::Walker, Visit>();
  if (node != nullptr && IsA(node, Query)) {
    return query_tree_walker(as<Query>(node), walker, &visit, flags);
  }
  return expression_tree_walker(node, walker, &visit);
}

// The same for a tree that has been parsed and not yet analyzed.
template <typename Visit>
bool walk_raw_children(Node* node, Visit& visit) {
  const auto walker = detail::callback<detail::Walker, Visit>();
  return raw_expression_tree_walker(node, walker, &visit);
}

// A copy of an expression or a Query with each child replaced by `visit(child)`.
template <typename Visit>
Node* mutate_children(Node* node, Visit& visit, int flags = 0) {
  const auto mutator = detail::callback<detail::Mutator, Visit>();
  if (node != nullptr && IsA(node, Query)) {
    return as(query_tree_mutator(as<Query>(node), mutator, &visit, flags));
  }
  return expression_tree_mutator(node, mutator, &visit);
}

// Whether `test(node, depth)` holds for any node of a tree, range table entries included. `depth`
// counts the Query nodes around the node.
template <typename Test>
bool any_node(const void* tree, Test test) {
  struct Search {
    Test& test;
    Index depth = 0;
    bool operator()(Node* node) {
      if (node == nullptr) return false;
      if (test(node, depth)) return true;
      if (IsA(node, RangeTblEntry)) return false;  // the Query's walk goes on into it
      const Index step = IsA(node, Query) ? 1 : 0;
      depth += step;
      const bool found = walk_children(node, *this, QTW_EXAMINE_RTES_BEFORE);
      depth -= step;
      return found;
    }
  } search{test};
  return search(as(tree));
}

// A copy of a tree in which each node is replaced by `replace(node, depth)`, unless that is null.
template <typename T, typename Replace>
T* replace_nodes(const T* tree, Replace replace) {
  struct Rewrite {
    Replace& replace;
    Index depth = 0;
    Node* operator()(Node* node) {
      if (node == nullptr) return nullptr;
      if (Node* replacement = as(replace(node, depth))) return replacement;
      const Index step = IsA(node, Query) ? 1 : 0;
      depth += step;
      Node* result = mutate_children(node, *this);
      depth -= step;
      return result;
    }
  } rewrite{replace};
  return as<T>(rewrite(as(tree)));
}

}  // namespace weir::pg
