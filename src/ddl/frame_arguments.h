// From the arguments of a frame to the SELECT that they ask for. A value is read by its type's
// input function and put into the analyzed query as a constant, so no parser of SQL sees it.
//
// An input function can run a domain's constraints: call these as the frame's owner.
#pragma once

#include "ddl/frame_parameters.h"

namespace weir::ddl {

// What stands for a value in the text of a variant.
const char* placeholder_sql(const FrameParameter& parameter);

class FrameArguments {
 public:
  // Each parameter starts with its default, which is read under the frame's settings.
  explicit FrameArguments(const catalog::Frame& frame);

  // Each of these refuses what a parameter does not take.
  void set(const FrameParameter& parameter, const JsonbValue* value);
  void set_all(Jsonb* arguments);
  void check_complete() const;

  // For a trial: the value is held to no bound or constraint.
  void assume(const FrameParameter& parameter, const char* text);
  void set_variant(int variant);

  [[nodiscard]] const FrameParameters& parameters() const { return parameters_; }
  [[nodiscard]] Oid type_of(const FrameParameter& parameter) const { return slot(parameter).type; }

  // A parameter without a value is null in these.
  [[nodiscard]] Query* select() const;
  [[nodiscard]] const char* sql() const;
  [[nodiscard]] const char* spelling() const;  // of the arguments alone

  // Raises an error of planning as one in the arguments that can have caused it, if there are any.
  void blame(const ErrorData& error) const;

 private:
  struct Slot {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Const* value = nullptr;
    int level = -1;
    const Const* least = nullptr;
    const Const* greatest = nullptr;
    List* choices = NIL;                // of Const
    const JsonbValue* given = nullptr;  // null if the default holds
  };

  [[nodiscard]] Slot& slot(const FrameParameter& parameter) const {
    return slots_[&parameter - parameters_.begin()];
  }
  [[nodiscard]] const FrameParameter* parameter_at(const Node* node) const;
  [[nodiscard]] int variant() const;
  [[nodiscard]] const char* what_it_takes(const FrameParameter& parameter) const;
  [[noreturn]] void refuse(const FrameParameter& parameter, const JsonbValue* value,
                           const char* detail) const;
  Const* read(const FrameParameter& parameter, const JsonbValue* value) const;
  void read_declaration(const FrameParameter& parameter);

  catalog::Frame frame_;
  FrameParameters parameters_;
  pg::Array<Slot> slots_;
};

}  // namespace weir::ddl
