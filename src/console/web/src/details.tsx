// One stage of the pipeline: its figures, its dead letters, and what its owner can do.

import { useState } from "preact/hooks";
import { ask } from "./api";
import type { Outcome } from "./api";
import * as format from "./format";
import { useLive } from "./live";
import { Pager, State, Trouble, Waiting } from "./parts";
import { link, linkTo } from "./route";
import { backlogOf } from "./stages";
import type { Stage } from "./stages";

function useCommand(name: string) {
  const [outcome, setOutcome] = useState<Outcome<number | null> & { isBusy?: boolean }>({});
  const run = (command: string) => {
    setOutcome({ isBusy: true });
    void ask<number | null>(command, { name }).then(setOutcome);
  };
  return { ...outcome, run };
}

function DeadLetters({ name, canRetry }: { name: string; canRetry: boolean }) {
  const [offset, setOffset] = useState(0);
  const live = useLive("letters", { name, offset: String(offset) });
  const retry = useCommand(name);
  const page = live.value;
  return (
    <section class="letters">
      <div class="title">
        <h3>Dead letters</h3>
        {canRetry && page && page.errors > 0 && (
          <button disabled={retry.isBusy} onClick={() => retry.run("retry")}>
            Retry {format.counted(page.errors, "error")}
          </button>
        )}
      </div>
      <Waiting on={live} />
      <Trouble problem={retry.problem} />
      {retry.value != null && (
        <p role="status">{format.counted(retry.value, "event")} fed in again.</p>
      )}
      {page?.total === 0 && <p>None that you may see.</p>}
      <ul>
        {page?.letters.map((letter, number) => (
          <li key={number}>
            <small>{letter.reason} · {format.time(letter.recorded_at)}</small>
            <strong>{letter.message}</strong>
            {letter.event && <pre>{letter.event}</pre>}
          </li>
        ))}
      </ul>
      {page && <Pager page={page} onMove={setOffset} />}
    </section>
  );
}

function factsOf({ query, stream }: Stage): Record<string, string | false | null> {
  if (query) {
    return {
      "Events read": format.count(query.events_in),
      "Events waiting": format.count(query.lag_events),
      "Lag": format.duration(query.lag ?? 0),
      "State": query.state_bytes !== null && format.bytes(query.state_bytes),
      "Events shed": query.shed_events > 0 && format.count(query.shed_events),
    };
  }
  if (!stream) return {};
  return {
    "Events written": format.count(stream.events_in),
    "Retained": `${format.count(stream.events)} (${format.bytes(stream.bytes)})`,
    "Watermark": stream.watermark && format.time(stream.watermark),
    "Connector's lag": backlogOf(stream),
  };
}

export function Details({ stage }: { stage: Stage }) {
  const { id, query } = stage;
  const command = useCommand(id);
  const watched = query ?? stage.stream;
  if (!watched) return null;
  const state = watched.is_owned ? watched.state : null;
  const action = (name: string, title: string) => (
    <button disabled={command.isBusy} onClick={() => command.run(name)}>{title}</button>
  );
  return (
    <aside class="card details">
      <div class="title">
        <h2>{stage.name}</h2>
        {stage.condition && <State state={stage.condition} />}
        <a class="button quiet" href={link("pipeline")} aria-label="Close">×</a>
      </div>
      {watched.last_error && <p class="trouble">{watched.last_error}</p>}
      <dl>
        {Object.entries(factsOf(stage)).map(([name, value]) => value && (
          <div key={name}><dt>{name}</dt><dd>{value}</dd></div>
        ))}
      </dl>
      <div class="actions">
        {state && (state === "paused" ? action("resume", "Resume") : action("pause", "Pause"))}
        {state === "failed" && action("resume", "Try again now")}
        {query && !query.target && (
          <a class="button" href={linkTo({ view: query.names[0] })}>Show result</a>
        )}
      </div>
      <Trouble problem={command.problem} />
      {query && <pre>{query.definition}</pre>}
      <DeadLetters name={id} canRetry={watched.is_owned && query !== undefined} />
    </aside>
  );
}
