// What the console's server takes and gives. Only this page uses it, so it may change freely.

export interface Problem {
  status: number;
  message: string;
  hint: string;
}

export const NOT_SIGNED_IN = 401;
export const TOO_LARGE = 413;
export const UNAVAILABLE = 503;
export const BUSY = 504;

export interface Session {
  role: string;
  database: string;
}

/** What is asked of a continuous view, or of a frame. Links store it, so its keys are for good. */
export interface ViewChoice {
  view?: string;
  frame?: string;
  arguments?: Record<string, string>;
  granularity?: string;
  /** Keys to combine the rows over. */
  without?: string[];
  filters?: [column: string, value: Cell][];
  measure?: string;
  table?: boolean;
  sort?: string;
  descending?: boolean;
  offset?: number;
}

export type Cell = string | null;

export interface Column {
  name: string;
  part: "granularity" | "time" | "key" | "measure" | "other";
  isNumber: boolean;
}

export interface Paged {
  offset: number;
  limit: number;
  total: number;
}

export interface Rows extends Paged {
  view: string;
  state: string;
  lag: number;
  columns: Column[];
  rows: Cell[][];
  granularities: string[];
  granularity: string;
  /** The keys that `without` may name. */
  removable: string[];
}

export interface Parameter {
  type?: string;
  levels?: string[];
  choices?: unknown[];
  default?: unknown;
  min?: unknown;
  max?: unknown;
  description?: string;
}

interface AnyFrame {
  name: string;
  description: string | null;
  /** The names of its parameters, in the order of its query. */
  holes: string[];
}

export interface FoundFrame extends AnyFrame {
  /** Whether every parameter has a default. */
  isComplete: boolean;
}

export interface Frame extends AnyFrame {
  help: string | null;
  parameters: Record<string, Parameter>;
}

export interface View {
  name: string;
  state: string;
  comment: string | null;
  lag: number | null;
}

interface Stage {
  name: string;
  events_in: number;
  last_error: string | null;
  dead_letters: number | null;
  is_owned: boolean;
}

export interface Query extends Stage {
  /** All that it goes by, the best one to read first. */
  names: string[];
  /** Of a frame: the lasting views that were opened on it. */
  opened_as: string[] | null;
  kind: string;
  state: string;
  lag_events: number;
  lag: number | null;
  state_bytes: number | null;
  shed_events: number;
  definition: string;
  sources: string[];
  target: string | null;
}

export interface Stream extends Stage {
  events: number;
  bytes: number;
  watermark: string | null;
  connector: string | null;
  direction: string | null;
  state: string | null;
  lag: number | null;
}

export interface Pipeline {
  time: number;
  total: number;
  queries: Query[];
  streams: Stream[];
  subscriptions: { name: string; relation: string; state: string; lag_events: number }[];
  /** The relkind of each source and target. */
  kinds: Record<string, string> | null;
}

export interface Letters extends Paged {
  errors: number;
  letters: { reason: string; message: string; event: string | null; recorded_at: string }[];
}

/** The fields and the value of each subject that can be watched. */
export interface Subjects {
  rows: [URLSearchParams, Rows];
  frames: [{ words: string }, FoundFrame[]];
  frame: [{ name: string }, Frame];
  views: [{ words: string }, { total: number; views: View[] }];
  pipeline: [{ words: string }, Pipeline];
  letters: [{ name: string; offset: string }, Letters];
}

export interface Outcome<Value> {
  value?: Value;
  problem?: Problem;
}

export const UNREACHABLE: Problem = { status: 0, message: "the console does not answer", hint: "" };

export async function problemOf(response: Response): Promise<Problem> {
  const body = (await response.json().catch(() => ({}))) as Outcome<never>;
  return body.problem ?? { status: response.status, message: response.statusText, hint: "" };
}

/** With fields it is a POST. */
export async function ask<Value>(
  name: string,
  fields?: Record<string, string>,
): Promise<Outcome<Value>> {
  try {
    const request = fields && { method: "POST", body: new URLSearchParams(fields) };
    const response = await fetch(`api/${name}`, request);
    if (!response.ok) return { problem: await problemOf(response) };
    return { value: (await response.json()) as Value };
  } catch {
    return { problem: UNREACHABLE };
  }
}

export function fieldsOf(choice: ViewChoice): URLSearchParams {
  const fields = new URLSearchParams();
  const add = (name: string, value: string | number | boolean | undefined) => {
    if (value) fields.append(name, String(value));
  };
  add("view", choice.view);
  add("frame", choice.frame);
  add("arguments", choice.arguments && JSON.stringify(choice.arguments));
  add("granularity", choice.granularity);
  for (const key of choice.without ?? []) add("without", key);
  for (const [column, value] of choice.filters ?? []) {
    if (value === null) add("null", column);
    else fields.append(`is.${column}`, value);
  }
  if (choice.table) {
    add("sort", choice.sort);
    add("descending", choice.descending);
    add("offset", choice.offset);
  } else {
    add("chart", true);
    add("measure", choice.measure);
  }
  return fields;
}
