// Gathers like siblings, such as the queries of an N+1, under one row.
import { type Span, TIME_PARTS } from "./span-tree";

/** Fewer are easier to read one by one. */
const LEAST_LIKE_SPANS = 5;

function groupOf(members: Span[]): Span {
  const start = members.reduce((first, span) => Math.min(first, span.start), Infinity);
  const end = members.reduce((last, span) => Math.max(last, span.start + span.duration), 0);
  const split = TIME_PARTS.map((part) => [
    part,
    members.reduce((sum, span) => sum + (span.split[part] ?? 0), 0),
  ]);
  return {
    ...members[0],
    id: `like-${members[0].id}`,
    start,
    duration: end - start,
    failed: members.some(({ failed }) => failed),
    split: Object.fromEntries(split),
    steps: members.flatMap(({ steps }) => steps),
    members,
  };
}

/** The same spans, and a parent that stands for each set of like ones. */
export function withLikeSpansGrouped(spans: Span[]): Span[] {
  const sets = new Map<string, Span[]>();
  for (const span of spans) {
    const key = JSON.stringify([span.parentId, span.name, span.service, span.inferred, span.wait]);
    if (!sets.has(key)) sets.set(key, []);
    sets.get(key)?.push(span);
  }
  return [...sets.values()].flatMap((like) => {
    if (like.length < LEAST_LIKE_SPANS) return like;
    const group = groupOf(like);
    return [group, ...like.map((span) => ({ ...span, parentId: group.id, lacksParent: false }))];
  });
}
