// The pipeline as a graph: its stages, what feeds each, and where each is drawn.

import type { Pipeline, Query, Stream } from "./api";
import * as format from "./format";

/** Seconds of lag from which a running query is shown as behind. */
const BEHIND = 5;

export interface Stage {
  /** The name of its relation, if it is one. */
  id: string;
  name: string;
  kind: string;
  inputs: string[];
  condition?: string;
  /** In place of a rate. */
  note?: string;
  query?: Query;
  stream?: Stream;
}

export interface PlacedStage extends Stage {
  column: number;
  row: number;
}

export function conditionOf({ state, lag }: { state: string; lag: number | null }): string {
  return state === "running" && (lag ?? 0) >= BEHIND ? "behind" : state;
}

/** What a connector has yet to read or to send, in its unit. */
export function backlogOf({ connector, direction, lag }: Stream): string | null {
  if (lag === null) return null;
  if (direction === "in" && connector === "file") return format.bytes(lag);
  return format.counted(lag, direction === "in" ? "message" : "event");
}

export function stagesOf(pipeline: Pipeline, rates: Rates): Stage[] {
  const stages = new Map<string, Stage>();
  const add = (id: string, kind: string, more: Partial<Stage> = {}) => {
    const stage = stages.get(id) ?? { id, name: format.relation(id), kind, inputs: [], ...more };
    stages.set(id, stage);
    return stage;
  };
  // A table; or a stream or a view that the role may not read, or that the filter leaves out.
  const other = (id: string) => {
    const kind = pipeline.kinds?.[id];
    return add(id, kind === "f" ? "stream" : kind === "v" ? "view" : "table");
  };

  for (const stream of pipeline.streams) {
    const kind = stream.connector ? `${stream.connector} ${stream.direction ?? ""}` : "stream";
    add(stream.name, kind, { stream, condition: stream.state ?? undefined });
  }
  for (const reported of pipeline.queries) {
    // With no worker running, events wait and the server's lag stays 0.
    const query = { ...reported, lag: Math.max(reported.lag ?? 0, rates.stalled(reported.name)) };
    const name = (query.opened_as ?? [query.name]).map(format.relation).join(", ");
    const condition = conditionOf(query);
    const stage = add(query.name, query.kind, { name, query, inputs: query.sources, condition });
    for (const each of query.names) stages.set(each, stage);
  }
  for (const query of pipeline.queries) {
    query.sources.forEach(other);
    if (query.target) other(query.target).inputs.push(query.name);
  }
  for (const { name, relation, state, lag_events } of pipeline.subscriptions) {
    add(`subscription ${name}`, "subscription", {
      name,
      inputs: [other(relation).id],
      condition: state,
      note: `${format.counted(lag_events, "row")} to poll`,
    });
  }
  return [...new Set(stages.values())];
}

/**
 * A stage stands one column after the last of its inputs. It goes on the row of the first input to
 * reach it, or as little below as there is room; so a chain is a straight line.
 */
export function place(stages: Stage[]): PlacedStage[] {
  const byId = new Map(stages.map((stage) => [stage.id, stage]));
  const columns = new Map<string, number>();
  const columnOf = (id: string): number => {
    if (!columns.has(id)) {
      columns.set(id, 0); // in case of a cycle
      columns.set(id, Math.max(-1, ...(byId.get(id)?.inputs.map(columnOf) ?? [])) + 1);
    }
    return columns.get(id) ?? 0;
  };

  const placed = new Map<string, PlacedStage>();
  const freeRows: number[] = [];
  const visit = (stage: Stage, from?: PlacedStage) => {
    if (placed.has(stage.id)) return;
    const column = columnOf(stage.id);
    // Its arrow needs the columns between too. A new source starts below all that it might feed.
    const start = from ? Math.min(from.column + 1, column) : 0;
    const row = Math.max(from?.row ?? 0, ...freeRows.slice(start, from ? column + 1 : undefined));
    for (let each = start; each <= column; each++) freeRows[each] = row + 1;
    const own = { ...stage, column, row };
    placed.set(stage.id, own);
    for (const next of stages) if (next.inputs.includes(stage.id)) visit(next, own);
  };
  for (const stage of [...stages.filter((each) => each.inputs.length === 0), ...stages])
    visit(stage);
  return [...placed.values()];
}

const SAMPLES = 40;

/** Events a second for each stage, the latest last, from the counts of successive readings. */
export class Rates {
  private time = 0;
  private histories = new Map<string, { count: number; rates: number[] }>();
  private stalls = new Map<string, { count: number; since: number }>();

  observe({ time, queries, streams }: Pipeline) {
    const seconds = time - this.time;
    if (seconds < 0.5 && seconds >= 0) return;
    this.time = time;
    this.histories = new Map([...queries, ...streams].map(({ name, events_in: count }) => {
      const before = this.histories.get(name);
      // A count starts again at a TRUNCATE.
      if (!before || count < before.count || seconds < 0) return [name, { count, rates: [] }];
      const rates = [...before.rates, (count - before.count) / seconds];
      return [name, { count, rates: rates.slice(-SAMPLES) }];
    }));
    const waiting = queries.filter((query) => query.lag_events > 0);
    this.stalls = new Map(waiting.map(({ name, events_in: count }) => {
      const before = this.stalls.get(name);
      return [name, before?.count === count ? before : { count, since: time }];
    }));
  }

  /** For how many seconds a query has been seen to read none of the events that wait for it. */
  stalled(id: string): number {
    return this.time - (this.stalls.get(id)?.since ?? this.time);
  }

  history(id: string): number[] {
    return this.histories.get(id)?.rates ?? [];
  }

  /** Over the last few readings; nothing until there are two. */
  current(id: string): number | undefined {
    const recent = this.history(id).slice(-3);
    return recent.length > 0 ? recent.reduce((a, b) => a + b) / recent.length : undefined;
  }
}
