// What is running and what is behind, at a glance.

import { useState } from "preact/hooks";
import { Details } from "./details";
import * as format from "./format";
import { Graph } from "./graph";
import { useLive } from "./live";
import { Empty, Heading, Search, Waiting } from "./parts";
import { Rates, place, stagesOf } from "./stages";
import type { Stage } from "./stages";

function Totals({ stages, rates }: { stages: Stage[]; rates: Rates }) {
  const sum = (of: (stage: Stage) => number) => stages.reduce((n, stage) => n + of(stage), 0);
  const inState = (...states: string[]) => sum((s) => Number(states.includes(s.condition ?? "")));
  const incoming = sum((s) => (s.stream && s.inputs.length === 0 && rates.current(s.id)) || 0);
  const totals: [string, number, string?][] = [
    ["Events/s in", incoming],
    ["Running", inState("running")],
    ["Behind", inState("behind"), "behind"],
    ["Paused", inState("paused"), "paused"],
    ["Failed", inState("failed", "down"), "failed"],
    ["Dead letters", sum((s) => (s.query ?? s.stream)?.dead_letters ?? 0), "failed"],
  ];
  return (
    <dl class="totals">
      {totals.map(([name, number, alarm]) => (
        <div key={name} class="card" data-state={number > 0 ? alarm : undefined}>
          <dt>{name}</dt>
          <dd>{format.rough(number)}</dd>
        </div>
      ))}
    </dl>
  );
}

export function PipelinePage({ selected }: { selected?: string }) {
  const [words, setWords] = useState("");
  const [rates] = useState(() => new Rates());
  const live = useLive("pipeline", { words });
  const pipeline = live.value;
  if (pipeline) rates.observe(pipeline);
  const stages = pipeline ? place(stagesOf(pipeline, rates)) : [];
  const stage = stages.find((each) =>
    [each.id, ...(each.query?.names ?? [])].includes(selected ?? ""));
  return (
    <>
      <Heading title="Pipeline" about="From sources to targets, with rates, lag and state.">
        <Search label="Filter by name" onSearch={setWords} />
      </Heading>
      <Waiting on={live} />
      {pipeline && stages.length === 0 && (
        <Empty title={words ? "Nothing has such a name" : "No streams or queries"}>
          Streams, views and transforms are drawn here once your role may read them.
        </Empty>
      )}
      {pipeline && pipeline.total > pipeline.queries.length && (
        <p class="warning">
          This page shows and counts {pipeline.queries.length} of {format.count(pipeline.total)}
          {" "}queries, those in trouble first. Filter by name to see others.
        </p>
      )}
      {stages.length > 0 && (
        <>
          <Totals stages={stages} rates={rates} />
          <div class="pipeline">
            <Graph stages={stages} rates={rates} selected={stage?.id} />
            {stage && <Details key={stage.id} stage={stage} />}
          </div>
        </>
      )}
    </>
  );
}
