// A transform is a continuous view that holds an INSERT in the one place where the grammar of
// CREATE VIEW has room for it:
//
//   CREATE CONTINUOUS TRANSFORM t AS INSERT ...
//   CREATE VIEW t WITH (weir.continuous, weir.transform) AS WITH t AS (INSERT ...) SELECT
#include "syntax/options.h"
#include "syntax/rules.h"

namespace weir::syntax {
namespace {

void rewrite_create(Editor& editor) {
  const bool if_not_exists = editor.drop("if not exists");
  editor.keep_qualified_name();
  rewrite_view_options(editor, "weir.continuous, weir.transform", if_not_exists);
  if (!editor.keep("as")) editor.fail();
  if (!editor.at("insert") && !editor.at("with"))
    editor.fail("Write the transform as INSERT INTO a table or a stream, with a SELECT.");
  editor.insert("WITH t AS (");
  while (!editor.at_end()) {
    if (editor.token().closes_group()) editor.fail();
    editor.keep_item();
  }
  editor.insert(") SELECT");
}

}  // namespace

void rewrite_continuous_transform(Verb verb, Editor& editor) {
  editor.replace("continuous transform", "VIEW");
  if (verb == Verb::kCreate || verb == Verb::kReplace) rewrite_create(editor);
  if (verb == Verb::kAlter) rewrite_alter_query(editor);
}

}  // namespace weir::syntax
