// Finding a frame, and filling it in.

import { useLayoutEffect, useState } from "preact/hooks";
import type { FoundFrame, Frame, Parameter, ViewChoice } from "./api";
import type { OwnBoard } from "./board";
import * as format from "./format";
import { useLive } from "./live";
import { Empty, Heading, Search, Waiting } from "./parts";
import { Result } from "./result";
import { go, link, linkTo } from "./route";

type Values = Record<string, string>;

/** A frame that asks for nothing shows its result at once. */
function startOf({ name, isComplete }: FoundFrame): ViewChoice {
  return { frame: name, arguments: isComplete ? {} : undefined };
}

export function FramesPage() {
  const [words, setWords] = useState("");
  const live = useLive("frames", { words });
  return (
    <>
      <Heading title="Frames" about="Find a question, fill it in, and watch the answer move.">
        <Search label="Search by keyword" onSearch={setWords} />
      </Heading>
      <Waiting on={live} />
      {live.value?.length === 0 && (
        <Empty title={words ? "No frame matches" : "No frames for you yet"}>
          A frame is listed here once its author has granted it to your role. There may
          be <a href={link("views")}>views</a> to look at.
        </Empty>
      )}
      <div class="listing">
        {live.value?.map((frame) => (
          <a key={frame.name} class="card" href={linkTo(startOf(frame))}>
            <h2>{format.label(frame.name)}</h2>
            <p>{frame.description}</p>
            <div class="tags">
              {frame.holes.map((name) => <span key={name}>{format.label(name)}</span>)}
            </div>
          </a>
        ))}
      </div>
    </>
  );
}

/** As the parameter's type reads it. */
function spelling(value: unknown, type = ""): string {
  if (value == null) return "";
  if (type.startsWith("json")) return JSON.stringify(value);
  if (Array.isArray(value)) return `{${value.map((each) => JSON.stringify(each)).join(",")}}`;
  return typeof value === "string" ? value : JSON.stringify(value);
}

function optionsOf({ levels, choices, type }: Parameter): string[] | undefined {
  if (/^bool(ean)?$/i.test(type ?? "")) return ["true", "false"];
  return levels ?? choices?.map((choice) => spelling(choice, type));
}

const INPUT_TYPES: [RegExp, string][] = [
  [/^(small|big)?int(eger|[248])?$|^(numeric|decimal|real|float[48]?|double)\b[^[]*$/i, "number"],
  [/^date$/i, "date"],
];

const ZONED = /^timestamp(tz|.* with time zone)[^[]*$/i;

function Field(props: { name: string; of: Parameter; value: string; set: (v: string) => void }) {
  const { name, of: parameter, value, set } = props;
  const { type = "", min, max } = parameter;
  const options = optionsOf(parameter);
  const isRequired = parameter.default === undefined;
  const bounds = [min != null && `from ${spelling(min)}`, max != null && `up to ${spelling(max)}`];
  const hint = [parameter.description, format.sentence(bounds.filter(Boolean).join(" "))];
  const example = /^interval/i.test(type) ? "such as 15 minutes"
    : /^timestamp/i.test(type) ? "such as 2024-05-01 14:30" : type;
  return (
    <label>
      {format.label(name)}
      {options ? (
        <select name={name} value={value} required={isRequired}
          onChange={(event) => set(event.currentTarget.value)}>
          {parameter.default == null && <option value="">{isRequired ? "Choose…" : "Any"}</option>}
          {options.map((option) => <option key={option}>{option}</option>)}
        </select>
      ) : (
        <input name={name} value={value} required={isRequired} step="any"
          type={INPUT_TYPES.find(([pattern]) => pattern.test(type))?.[1] ?? "text"}
          placeholder={isRequired ? example : spelling(parameter.default, type) || "Any"}
          onInput={(event) => set(event.currentTarget.value)} />
      )}
      <small>{hint.filter(Boolean).join(" · ")}</small>
    </label>
  );
}

/** Once there is a result, choosing another level drills down at once. */
function Form(props: { frame: Frame; given?: Values; onOpen: (values: Values) => void }) {
  const { frame, given, onOpen } = props;
  const parameters = frame.holes.map((name) => [name, frame.parameters[name] ?? {}] as const);
  const [typed, setTyped] = useState(new Map<string, string>());
  useLayoutEffect(() => setTyped(new Map(Object.entries(given ?? {}))), [JSON.stringify(given)]);
  const valueOf = (name: string, parameter: Parameter, fields = typed) =>
    fields.get(name) ?? spelling(parameter.default, parameter.type);
  // A field that is empty, or as it was, leaves the parameter to its default.
  const open = (fields: typeof typed) =>
    onOpen(Object.fromEntries(parameters.flatMap(([name, parameter]) => {
      const value = valueOf(name, parameter, fields);
      const isDefault = value === "" || value === spelling(parameter.default, parameter.type);
      const isMoment = ZONED.test(parameter.type ?? "") && !parameter.choices;
      return isDefault ? [] : [[name, isMoment ? format.withZone(value) : value]];
    })));
  const set = (name: string, parameter: Parameter, value: string) => {
    const fields = new Map(typed).set(name, value);
    setTyped(fields);
    if (given && parameter.levels) open(fields);
  };
  const submit = (event: Event) => {
    event.preventDefault();
    open(typed);
  };
  return (
    <form class="card arguments" onSubmit={submit}>
      {parameters.map(([name, parameter]) => (
        <Field key={name} name={name} of={parameter} value={valueOf(name, parameter)}
          set={(value) => set(name, parameter, value)} />
      ))}
      <button class="primary">Show result</button>
      {frame.help && <p class="help">{frame.help}</p>}
    </form>
  );
}

export function FramePage(props: { name: string; choice: ViewChoice; own: OwnBoard }) {
  const { name, choice, own } = props;
  const live = useLive("frame", { name });
  const frame = live.value;
  const given = choice.arguments;
  // Other levels give other columns, so what was chosen of those is dropped.
  const open = (values: Values) =>
    go(linkTo({ frame: name, arguments: values, granularity: choice.granularity,
      measure: choice.measure, table: choice.table }));
  return (
    <>
      <Heading title={format.label(name)} about={frame?.description ?? undefined} />
      <Waiting on={live} />
      {frame && (
        <div class="frame">
          <Form frame={frame} given={given} onOpen={open} />
          {given ? (
            <Result choice={choice} own={own} />
          ) : (
            <Empty title="The result appears here">Fill in the form, and choose Show result.</Empty>
          )}
        </div>
      )}
    </>
  );
}
