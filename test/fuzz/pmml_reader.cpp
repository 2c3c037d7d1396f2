// The PMML reader on any bytes. What it accepts must score a row the same alone and among others,
// or refuse it. Random bytes seldom make XML, so most mutations here move whole lines and attribute
// values between a document and the samples.
#include <array>
#include <cstdlib>
#include <random>

#include "engine/models/model.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace weir::engine::models {
namespace {

constexpr std::string_view kBeforeModel = R"(<PMML version="4.4"><DataDictionary>
<DataField name="x" optype="continuous" dataType="double">
<Interval closure="closedOpen" leftMargin="-9"/>
<Value value="a" property="missing"/>
</DataField>
<DataField name="c" optype="ordinal" dataType="string"><Value value="a"/><Value value="b"/></DataField>
<DataField name="y" optype="categorical" dataType="integer"><Value value="0"/><Value value="1"/></DataField>
</DataDictionary><TransformationDictionary>
<DerivedField name="d" dataType="float"><Apply function="if" mapMissingTo="0">
<Apply function="isIn"><FieldRef field="c"/><Constant>a</Constant></Apply>
<Apply function="/" defaultValue="1"><Constant>2</Constant><FieldRef field="x"/></Apply>
<NormContinuous field="x" outliers="asIs"><LinearNorm orig="0" norm="1"/><LinearNorm orig="1e308" norm="INF"/></NormContinuous>
</Apply></DerivedField>
<DerivedField name="e" dataType="boolean"><NormDiscrete field="c" value="b"/></DerivedField>
<DerivedField name="f"><MapValues outputColumn="o"><FieldColumnPair field="c" column="i"/><InlineTable><row><i>a</i><o>b</o></row></InlineTable></MapValues></DerivedField>
</TransformationDictionary>
)";

constexpr std::string_view kSchema = R"(<MiningSchema>
<MiningField name="x" invalidValueTreatment="asMissing" outliers="asExtremeValues" highValue="7"/>
<MiningField name="c" invalidValueTreatment="asIs" missingValueReplacement="b"/>
<MiningField name="y" usageType="target"/>
</MiningSchema>
)";

// Each is an opening tag, and what follows the schema.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kModels{{
    {R"(<RegressionModel functionName="classification" normalizationMethod="softmax">)", R"(
<Output><OutputField name="o" feature="probability" value="1"/></Output>
<Targets><Target><TargetValue value="0" priorProbability="1"/></Target></Targets>
<RegressionTable intercept="1" targetCategory="0"><NumericPredictor name="d" coefficient="2"/></RegressionTable>
<RegressionTable intercept="0" targetCategory="1"><CategoricalPredictor name="f" value="b" coefficient="-1"/></RegressionTable>
</RegressionModel>)"},
    {R"(<GeneralRegressionModel functionName="classification" modelType="multinomialLogistic">)",
     R"(
<ParameterList><Parameter name="p"/></ParameterList><FactorList><Predictor name="c"/></FactorList>
<PPMatrix><PPCell parameterName="p" predictorName="c" value="a"/></PPMatrix><ParamMatrix>
<PCell parameterName="p" targetCategory="1" beta="2"/>
</ParamMatrix></GeneralRegressionModel>)"},
    {R"(<TreeModel functionName="classification" missingValueStrategy="defaultChild">)", R"(
<Node defaultChild="1"><True/>
<Node id="1" score="0"><SimplePredicate field="c" operator="lessThan" value="b"/></Node>
<Node><CompoundPredicate booleanOperator="surrogate"><SimpleSetPredicate field="x" booleanOperator="isNotIn"><Array>1 "2"</Array></SimpleSetPredicate><False/></CompoundPredicate>
<ScoreDistribution value="1" recordCount="3"/>
</Node></Node></TreeModel>)"},
    {R"(<MiningModel functionName="regression">)", R"(
<Output><OutputField name="t" feature="transformedValue"><FieldRef field="e"/></OutputField></Output>
<Segmentation multipleModelMethod="median" missingPredictionTreatment="skipSegment">
<Segment weight="2"><True/><RegressionModel functionName="regression"><MiningSchema/><RegressionTable intercept="1"><NumericPredictor name="x" coefficient="2"/></RegressionTable></RegressionModel></Segment>
<Segment id="modelChain"><True/><TreeModel functionName="regression" modelName="selectFirst" algorithmName="weightedAverage"><MiningSchema/><Node id="majorityVote" score="1"><True/></Node></TreeModel></Segment>
</Segmentation></MiningModel>)"},
    {R"(<ClusteringModel functionName="clustering">)", R"(
<ComparisonMeasure kind="distance"><minkowski p-parameter="3"/></ComparisonMeasure>
<ClusteringField field="x"/>
<Cluster id="a"><Array>1</Array></Cluster>
<Cluster><Array n="1">5</Array></Cluster>
</ClusteringModel>)"},
    {R"(<NaiveBayesModel functionName="classification" threshold="0.1">)", R"(<BayesInputs>
<BayesInput fieldName="c"><PairCounts value="a"><TargetValueCounts><TargetValueCount value="0" count="2"/></TargetValueCounts></PairCounts></BayesInput>
<BayesInput fieldName="x"><TargetValueStats><TargetValueStat value="0"><GaussianDistribution mean="0" variance="1"/></TargetValueStat></TargetValueStats></BayesInput>
</BayesInputs><BayesOutput><TargetValueCounts>
<TargetValueCount value="0" count="2"/>
</TargetValueCounts></BayesOutput></NaiveBayesModel>)"},
}};

std::string sample_document(std::size_t number) {
  const auto& [opening, rest] = kModels[number % kModels.size()];
  return std::string(kBeforeModel).append(opening).append(kSchema).append(rest).append("</PMML>");
}

// A piece of the text that lies between two of the marks.
std::string_view piece_between(std::string_view text, char mark, std::minstd_rand& random) {
  const std::size_t start = text.find(mark == '"' ? "=\"" : "\n", random() % (text.size() + 1));
  if (start == std::string_view::npos) return text.substr(0, 0);
  const std::string_view rest = text.substr(start + (mark == '"' ? 2 : 1));
  return rest.substr(0, rest.find(mark));
}

std::string mutated(std::string text, std::minstd_rand& random) {
  std::string sample = sample_document(random());
  if (!text.starts_with("<PMML") || random() % 50 == 0) return sample;
  const char mark = random() % 2 == 0 ? '"' : '\n';
  const std::string_view old = piece_between(text, mark, random);
  const std::string_view fresh = random() % 8 == 0 ? "" : piece_between(sample, mark, random);
  const bool inserts = mark == '\n' && random() % 2 == 0;
  return text.replace(old.data() - text.data(), inserts ? 0 : old.size(), fresh);
}

// Nothing if a row is refused.
std::optional<std::vector<std::string>> score_rows(const Model& model, Row first, Row count) {
  constexpr std::array<std::string_view, 6> kInputs{"1", "a", "0", "b", "NaN", "-2.5"};
  static Sheet sheet;
  Arena arena;
  model.start(sheet, count);
  for (const Field& field : model.inputs()) {
    for (Row row = 0; row < count; ++row) {
      sheet[field.slot][row] = value_of_text(kInputs[(first + row + field.slot) % kInputs.size()],
                                             field.type, sheet.strings());
    }
  }
  std::vector<Word> words(count);
  try {
    model.score(sheet, words, arena);
  } catch (const ModelError&) {
    return std::nullopt;
  }
  std::vector<std::string> results(count);
  for (Row row = 0; row < count; ++row) results[row] = payload(words[row]);
  return results;
}

void check_document(std::string_view document) {
  std::optional<Model> model;
  try {
    model.emplace(document);
  } catch (const ModelError&) {
    return;
  }
  const auto together = score_rows(*model, 0, 6);
  bool refuses_one = false;
  for (Row row = 0; row < 6; ++row) {
    const auto alone = score_rows(*model, row, 1);
    refuses_one = refuses_one || !alone;
    if (alone && together && alone->front() != (*together)[row]) std::abort();
  }
  if (refuses_one == together.has_value()) std::abort();
}

}  // namespace
}  // namespace weir::engine::models

// A sample that is refused would leave most of the code unvisited.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  namespace models = weir::engine::models;
  for (std::size_t i = 0; i < models::kModels.size(); ++i)
    const models::Model model(models::sample_document(i));
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  char* const text = reinterpret_cast<char*>(data);
  return weir::engine::models::mutated({text, size}, random).copy(text, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weir::engine::models::check_document({reinterpret_cast<const char*>(data), size});
  return 0;
}
