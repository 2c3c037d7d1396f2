// A live result, with the controls that drill into it.

import { TOO_LARGE, fieldsOf } from "./api";
import type { Cell, Problem, Rows, ViewChoice } from "./api";
import { MOST_PANELS, isSame } from "./board";
import type { OwnBoard } from "./board";
import { Bars, Lines } from "./charts";
import * as format from "./format";
import { useLive } from "./live";
import { Empty, Switch, Waiting } from "./parts";
import { go, link, linkTo } from "./route";
import { placesOf } from "./series";
import { conditionOf } from "./stages";
import { Table } from "./table";

type Change = (changes: ViewChoice) => void;

const namesOf = (rows: Rows, part: string) =>
  rows.columns.filter((column) => column.part === part).map((column) => column.name);

function Figures({ rows }: { rows: Rows }) {
  return (
    <dl class="figures">
      {rows.columns.map((column, place) => (
        <div key={column.name}>
          <dt>{column.name}</dt>
          <dd>{format.cell(rows.rows[0]?.[place] ?? null, column)}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Lines over windows, bars over groups, figures for a single row, and otherwise a table. */
function Fitting({ rows, choice, change }: { rows: Rows; choice: ViewChoice; change?: Change }) {
  if (rows.total === 0 && rows.offset === 0) {
    const title = choice.filters ? "No rows match the filter" : "No rows yet";
    return <Empty title={title}>They appear here as events arrive.</Empty>;
  }

  const narrow = (filters: [string, Cell][], without = choice.without) => {
    const others = choice.filters?.filter(([old]) => !filters.some(([name]) => name === old));
    change?.({ filters: [...(others ?? []), ...filters], without });
  };
  const places = placesOf(rows, choice.measure);
  if (!choice.table && places) {
    if (places.time !== undefined) return <Lines rows={rows} places={places} />;
    if (places.keys.length === 0 && rows.total === 1) return <Figures rows={rows} />;
    // A bar opens into the first key that was combined away.
    const finer = rows.removable.find((key) => choice.without?.includes(key));
    const drill = (keys: [string, Cell][]) =>
      narrow(keys, choice.without?.filter((key) => key !== finer));
    if (places.keys.length > 0)
      return <Bars rows={rows} places={places} onPick={change && finer ? drill : undefined} />;
  }
  const changeTable = change && ((changes: ViewChoice) => change({ ...changes, table: true }));
  return <Table rows={rows} choice={choice} change={changeTable} narrow={change && narrow} />;
}

export function Display(props: {
  live: { value?: Rows; problem?: Problem; isStale: boolean };
  choice: ViewChoice;
  change?: Change;
}) {
  const { live, choice, change } = props;
  const state = live.value ? conditionOf(live.value) : "running";
  const verb = state === "failed" ? "has" : "is";
  return (
    <div class="display" aria-busy={live.isStale}>
      <Waiting on={live} />
      {live.value && state !== "running" && (
        <p class="warning">
          {state === "behind"
            ? "This result is still catching up with its events"
            : `This result stands still, because its query ${verb} ${state}`}
          . <a href={link("pipeline", live.value.view)}>Show in pipeline</a>
        </p>
      )}
      {live.value && <Fitting rows={live.value} choice={choice} change={change} />}
    </div>
  );
}

function Controls({ rows, choice, change }: { rows: Rows; choice: ViewChoice; change: Change }) {
  const measures = namesOf(rows, "measure");
  const without = choice.without ?? [];
  const hasAxis = rows.columns.some(({ part }) => part === "time" || part === "key");
  // A column may go with its key, so nothing that names one is kept.
  const toggle = (key: string) =>
    change({
      without: without.includes(key) ? without.filter((each) => each !== key) : [...without, key],
      measure: undefined,
      sort: undefined,
    });
  return (
    <>
      {rows.granularities.length > 0 && (
        <Switch label="Every" options={rows.granularities} chosen={[rows.granularity]}
          show={format.interval} onPick={(granularity) => change({ granularity })} />
      )}
      {!choice.frame && rows.removable.length > 0 && (
        <Switch label="Group by" options={rows.removable} onPick={toggle}
          chosen={rows.removable.filter((key) => !without.includes(key))} />
      )}
      {!choice.table && hasAxis && measures.length > 1 && (
        <Switch label="Show" options={measures} chosen={[choice.measure ?? measures[0] ?? ""]}
          onPick={(measure) => change({ measure })} />
      )}
    </>
  );
}

function Pin({ choice, own: { board, save } }: { choice: ViewChoice; own: OwnBoard }) {
  const others = board.panels.filter((panel) => !isSame(panel, choice));
  const isPinned = others.length < board.panels.length;
  const isFull = others.length >= MOST_PANELS;
  return (
    <button aria-pressed={isPinned} disabled={isFull}
      title={isFull ? "Your dashboard is full" : "Keep this on your dashboard"}
      onClick={() => save({ ...board, panels: isPinned ? others : [...others, choice] })}>
      {isPinned ? "Pinned" : "Pin"}
    </button>
  );
}

export function Result({ choice, own }: { choice: ViewChoice; own: OwnBoard }) {
  const live = useLive("rows", fieldsOf(choice));
  const change: Change = (changes) => go(linkTo({ ...choice, offset: undefined, ...changes }));
  const rows = live.value;
  const isTooLarge = live.problem?.status === TOO_LARGE;
  const csv = fieldsOf({ ...choice, table: true }).toString();
  return (
    <section class="card result">
      <div class="toolbar">
        {(rows ? namesOf(rows, "measure").length > 0 : isTooLarge) && (
          <Switch options={["Chart", "Table"]} chosen={[choice.table ? "Table" : "Chart"]}
            onPick={(option) => change({ table: option === "Table" || undefined })} />
        )}
        {rows && <Controls rows={rows} choice={choice} change={change} />}
        {choice.filters?.map((filter) => (
          <button key={filter[0]} class="filter" title="Remove this filter"
            onClick={() => change({ filters: choice.filters?.filter((each) => each !== filter) })}>
            {filter[0]}: {filter[1] ?? "(none)"} ×
          </button>
        ))}
        {(rows ?? isTooLarge) && (
          <div class="actions">
            <Pin choice={{ ...choice, offset: undefined }} own={own} />
            {/* A refusal is shown in the new tab, and a download closes it. */}
            <a class="button" href={`api/csv?${csv}`} target="_blank">CSV</a>
          </div>
        )}
      </div>
      <Display live={live} choice={choice} change={change} />
    </section>
  );
}
