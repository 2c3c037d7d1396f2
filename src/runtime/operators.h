// Makes the operators of a plan. Each kind has a file of its own.
#pragma once

#include "runtime/operator.h"

namespace weir::runtime {

using OperatorPtr = std::unique_ptr<Operator>;

// The operators of some stages, first to last, of which the last pushes to `end`.
std::vector<OperatorPtr> make_stages(const pg::Array<plan::Stage>& stages, Operator& end,
                                     Context& context);

// The last operator of a plan that has no grouping.
OperatorPtr make_row_sink(Context& context);

// `next` is null for the plan's own grouping, whose table is the result.
OperatorPtr make_aggregation(const plan::Grouping& grouping, Operator* next, Context& context);

OperatorPtr make_operator(const plan::Lookup&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Recall&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Remember&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Union&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Repeat&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Over&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::TopN&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Pattern&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Preferring&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::TimeCheck&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Late&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::FixedWindows&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::HopPane&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Panes&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Delay&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Expiry&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Counting&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::Sessions&, const plan::Stage&, Operator& next, Context&);
OperatorPtr make_operator(const plan::PartitionRows&, const plan::Stage&, Operator& next, Context&);

}  // namespace weir::runtime
