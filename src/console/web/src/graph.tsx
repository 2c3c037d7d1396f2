// Draws the stages as cards, over the arrows between them.

import { useEffect, useRef } from "preact/hooks";
import * as format from "./format";
import { State } from "./parts";
import { link } from "./route";
import { backlogOf } from "./stages";
import type { PlacedStage, Rates } from "./stages";

const WIDTH = 204;
const HEIGHT = 88;
const ACROSS = WIDTH + 42;
const DOWN = HEIGHT + 12;

function Sparkline({ values }: { values: number[] }) {
  const top = Math.max(...values, 1);
  const points = values.map((value, n) => `${n},${15 - (14 * value) / top}`);
  return values.length < 2 || values.every((value) => value === 0) ? null : (
    <svg class="sparkline" viewBox={`0 0 ${values.length - 1} 16`} preserveAspectRatio="none">
      <polyline points={points.join(" ")} />
    </svg>
  );
}

function summaryOf({ query, stream }: PlacedStage): string {
  if (stream?.lag) return `${backlogOf(stream)} behind`;
  if (stream) return `${format.bytes(stream.bytes)} retained`;
  if (!query) return "";
  const state = query.state_bytes ? ` · ${format.bytes(query.state_bytes)} state` : "";
  return `lag ${format.duration(query.lag ?? 0)}${state}`;
}

function Card(props: { stage: PlacedStage; rates: Rates; isSelected: boolean }) {
  const { stage, rates, isSelected } = props;
  const watched = stage.query ?? stage.stream;
  const rate = rates.current(stage.id);
  const letters = watched?.dead_letters;
  const card = useRef<HTMLAnchorElement>(null);
  // The details have just taken some of the graph's width.
  useEffect(() => {
    if (isSelected) card.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [isSelected]);
  return (
    <a ref={card} class="stage" data-state={stage.condition} aria-current={isSelected}
      title={stage.name} href={watched && link("pipeline", isSelected ? undefined : stage.id)}
      style={{ "--column": stage.column, left: `${stage.column * ACROSS}px`,
        top: `${stage.row * DOWN}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}>
      <div>
        <span class="kind">{stage.kind}</span>
        {letters && <span class="dead" title="Dead letters">{format.rough(letters)} dead</span>}
        {stage.condition && <State state={stage.condition} />}
      </div>
      <strong>{stage.name}</strong>
      <div>
        {watched ? `${rate === undefined ? "–" : format.rough(rate)} events/s` : stage.note}
        <Sparkline values={rates.history(stage.id)} />
      </div>
      <small>{summaryOf(stage)}</small>
    </a>
  );
}

function arrow(from: PlacedStage, to: PlacedStage): string {
  const [x1, y1] = [from.column * ACROSS + WIDTH, from.row * DOWN + HEIGHT / 2];
  const [x2, y2] = [to.column * ACROSS - 1, to.row * DOWN + HEIGHT / 2];
  // It changes rows in the gap after its source, where no card is.
  const bend = x1 + ACROSS - WIDTH - 8;
  const middle = (x1 + bend) / 2;
  return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${bend} ${y2}H${x2}m-5 -4l5 4l-5 4`;
}

export function Graph(props: { stages: PlacedStage[]; rates: Rates; selected?: string }) {
  const { stages, rates, selected } = props;
  const byId = new Map(stages.map((stage) => [stage.id, stage]));
  const width = Math.max(...stages.map((stage) => stage.column)) * ACROSS + WIDTH;
  const height = Math.max(...stages.map((stage) => stage.row)) * DOWN + HEIGHT;
  return (
    <div class="card graph">
      <div>
        <svg class="arrows" width={width} height={height} aria-hidden="true">
          {stages.flatMap((to) => to.inputs.map((id) => {
            const from = byId.get(id);
            const flows = (rates.current(to.query ? to.id : id) ?? 0) > 0;
            return from && <path key={`${id} ${to.id}`} d={arrow(from, to)} data-flows={flows} />;
          }))}
        </svg>
        {stages.map((stage) => (
          <Card key={stage.id} stage={stage} rates={rates} isSelected={stage.id === selected} />
        ))}
      </div>
    </div>
  );
}
