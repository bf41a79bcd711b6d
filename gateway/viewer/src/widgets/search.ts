// What the search boxes of the flame graph and the waterfall match.

export type Matcher = (name: string) => boolean;

/** Spans say `Fraud#review`, and frames `Fraud.review` or `shop/Fraud.review`. */
const plain = (name: string): string => name.toLowerCase().replace(/[#/]/g, ".");

/** The query that matches this name and no other. */
export const exactQuery = (name: string): string => `"${name}"`;

/** Matches the text as it is, since names are full of `$` and `[`, and also as a regular expression. */
export function matcher(query: string): Matcher {
  if (!query) return () => false;
  const quoted = /^"(.+)"$/s.exec(query)?.[1];
  if (quoted) return (name) => name === quoted;
  const text = plain(query);
  const contains: Matcher = (name) => plain(name).includes(text);
  try {
    const pattern = new RegExp(query, "i");
    return (name) => contains(name) || pattern.test(name);
  } catch {
    return contains;
  }
}
