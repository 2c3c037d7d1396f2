// All that a page watches comes over one event stream, as a browser allows few connections to a
// host. It is read with fetch(), since an EventSource would not tell why a request was refused.

import { useEffect, useState } from "preact/hooks";
import { BUSY, NOT_SIGNED_IN, UNAVAILABLE, UNREACHABLE, problemOf } from "./api";
import type { Outcome, Problem, Subjects } from "./api";

export type Link = "live" | "no database" | "no console" | "signed out";

interface Watcher {
  fields: string;
  tell: (outcome: Outcome<unknown>) => void;
}

const RETRY_MS = 1000;
const LONGEST_SILENCE_MS = 15_000;

const watchers = new Set<Watcher>();
let stream: AbortController | undefined;
let timer: number | undefined;
let tellLink: (link: Link) => void = () => undefined;

function reopenAfter(milliseconds: number) {
  stream?.abort();
  clearTimeout(timer);
  timer = setTimeout(() => void open(), milliseconds);
}

function expectEvent() {
  clearTimeout(timer);
  timer = setTimeout(() => fail(UNREACHABLE), LONGEST_SILENCE_MS);
}

async function* eventsOf(body: ReadableStream<BufferSource>): AsyncGenerator<[string, string]> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (pending + part.value).split("\n\n");
    pending = events.pop() ?? "";
    for (const event of events) {
      const [name = "", data = ""] = event.split("\n");
      yield [name.slice("event: ".length), data.slice("data: ".length)];
    }
  }
}

/** Returns when the stream ends, with the reason if it never began. */
async function follow(subjects: string[], signal: AbortSignal): Promise<Problem | undefined> {
  const query = subjects.flatMap((fields, slot) => fields.split("&").map((f) => `${slot}.${f}`));
  expectEvent();
  const response = await fetch(`api/events?${query.join("&")}`, { signal });
  if (!response.ok || !response.body) return problemOf(response);

  const lost = new Set<string>();
  for await (const [slot, data] of eventsOf(response.body)) {
    if (signal.aborted) break;
    expectEvent();
    if (slot !== "heartbeat") {
      const outcome = JSON.parse(data) as Outcome<unknown>;
      if (outcome.problem?.status === UNAVAILABLE) lost.add(slot);
      else lost.delete(slot);
      for (const each of watchers) if (each.fields === subjects[Number(slot)]) each.tell(outcome);
    }
    tellLink(lost.size > 0 ? "no database" : "live");
  }
  return undefined;
}

function fail(problem: Problem) {
  clearTimeout(timer);
  if (problem.status === NOT_SIGNED_IN) return tellLink("signed out");
  // A proxy answers for a console that is down.
  if (problem.status === 0 || problem.status > 500) tellLink("no console");
  else for (const each of watchers) each.tell({ problem });
  reopenAfter(RETRY_MS);
}

async function open() {
  if (document.hidden) return;
  const { signal } = (stream = new AbortController());
  const subjects = [...new Set([...watchers].map((each) => each.fields))];
  const problem = await follow(subjects, signal).catch(() => UNREACHABLE);
  if (signal.aborted) return;
  if (problem) fail(problem);
  else reopenAfter(RETRY_MS / 4);
}

/** Keeps the stream open while the component lasts and the tab is in sight. */
export function useLink(): Link {
  const [link, setLink] = useState<Link>("live");
  useEffect(() => {
    const reopen = () => reopenAfter(0);
    tellLink = setLink;
    document.addEventListener("visibilitychange", reopen);
    reopen();
    return () => {
      document.removeEventListener("visibilitychange", reopen);
      tellLink = () => undefined;
    };
  }, []);
  return link;
}

/**
 * The latest of a subject. A value outlasts an outage or a lock, and a change of fields until the
 * next one comes. Any other problem, such as a lost grant, takes it away.
 */
export function useLive<Name extends keyof Subjects>(subject: Name, given: Subjects[Name][0]) {
  type Live = Outcome<Subjects[Name][1]> & { fields?: string };
  const parameters = new URLSearchParams(given);
  parameters.set("subject", subject);
  const fields = parameters.toString();

  const [live, setLive] = useState<Live>({});
  useEffect(() => {
    const tell = (outcome: Outcome<unknown>) =>
      setLive((earlier) => {
        const status = outcome.problem?.status;
        const keeps = (status === UNAVAILABLE || status === BUSY) && earlier.fields === fields;
        return { ...(keeps && earlier), ...(outcome as Live), fields };
      });
    const watcher = { fields, tell };
    watchers.add(watcher);
    reopenAfter(0);
    return () => {
      watchers.delete(watcher);
      reopenAfter(0);
    };
  }, [fields]);

  const isCurrent = live.fields === fields;
  const problem = isCurrent ? live.problem : undefined;
  return { value: live.value, problem, isStale: !isCurrent || problem !== undefined };
}
