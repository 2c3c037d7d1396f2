// Values as people read them.

import type { Cell, Column } from "./api";

const whole = new Intl.NumberFormat();
const fractional = new Intl.NumberFormat(undefined, {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
const small = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, {
  notation: "compact",
  maximumSignificantDigits: 3,
});

export const count = (number: number) => whole.format(number);
export const rough = (number: number) => compact.format(number);

export function counted(number: number, one: string, many = `${one}s`): string {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** No digit before the point is lost, as it would be in a double. */
export function amount(text: string): string {
  if (/^-?\d+$/.test(text)) return whole.format(BigInt(text));
  const number = Number(text);
  if (!Number.isFinite(number)) return text;
  return (Math.abs(number) < 1 ? small : fractional).format(text as `${number}`);
}

function inUnits(value: number, units: [string, number][]): string {
  const [unit, size] = units.find(([, each]) => value >= each) ?? units.at(-1) ?? ["", 1];
  return `${value / size < 10 ? +(value / size).toFixed(1) : Math.round(value / size)} ${unit}`;
}

export const bytes = (size: number) =>
  inUnits(size, [["TB", 2 ** 40], ["GB", 2 ** 30], ["MB", 2 ** 20], ["kB", 2 ** 10], ["B", 1]]);

export const duration = (seconds: number) =>
  inUnits(seconds, [["days", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 0.001]]);

/** PostgreSQL writes a quarter of an hour as 00:15:00. */
export function interval(text: string): string {
  const clock = /^(\d+):(\d\d):(\d\d(?:\.\d+)?)$/.exec(text);
  if (!clock) return text;
  const [hours = 0, minutes = 0, seconds = 0] = clock.slice(1).map(Number);
  const parts = [hours && counted(hours, "hour"), minutes && `${minutes} min`];
  return [...parts, seconds && `${seconds} s`].filter(Boolean).join(" ") || text;
}

const TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d(?:\.\d+)?)([+-]\d\d)?(:\d\d)?)?$/;

/** In milliseconds, or NaN. A time with no zone is taken as local, and so is shown as it is. */
export function parseTime(text: Cell): number {
  const [, day, clock = "00:00:00", hours, minutes = ":00"] = TIME.exec(text ?? "") ?? [];
  return day ? Date.parse(`${day}T${clock}${hours ? hours + minutes : ""}`) : NaN;
}

/** A time that was typed with no zone, in the browser's. Anything else stays as it is. */
export function withZone(text: string): string {
  const [, day, clock = "00:00"] =
    /^\s*(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?))?\s*$/.exec(text) ?? [];
  const east = -new Date(`${day}T${clock.replace(/^\d:/, "0$&")}`).getTimezoneOffset();
  if (Number.isNaN(east)) return text;
  const offset = new Date(Math.abs(east) * 60_000).toISOString().slice(11, 16);
  return `${day} ${clock}${east < 0 ? "-" : "+"}${offset}`;
}

const dayAndTime = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

export const moment = (milliseconds: number) => dayAndTime.format(milliseconds);

export function time(text: string): string {
  const milliseconds = parseTime(text);
  return Number.isNaN(milliseconds) || !text.includes(":") ? text : moment(milliseconds);
}

export function cell(value: Cell, column: Column): string {
  if (value === null) return "(none)";
  if (column.part === "measure") return amount(value);
  if (column.part === "granularity") return interval(value);
  return column.part === "time" || column.name === "window_end" ? time(value) : value;
}

/** A frame's running view has a hash in its name. */
export function relation(name: string): string {
  const frame = /^weir_frames\.(.*_[0-9a-f]{4})[0-9a-f]{28}$/.exec(name);
  return frame?.[1] ?? name.replace(/^public\./, "");
}

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (name: string) => sentence(name.replaceAll("_", " "));
