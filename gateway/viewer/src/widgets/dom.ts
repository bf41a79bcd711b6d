/** Makes an element. Strings among the children become text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function shape(tag: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

export const link = (href: string, ...content: (Node | string)[]): HTMLAnchorElement =>
  element("a", { href }, ...content);

/** Leaves equal content in place, so that an update undoes no selecting of its text. */
export function fill(parent: HTMLElement, ...content: HTMLElement[]): void {
  const { children } = parent;
  if (children.length !== content.length || content.some((part, i) => !part.isEqualNode(children[i])))
    parent.replaceChildren(...content);
}

/** Through the style object: the content security policy forbids the `style` attribute. */
export function styled<Made extends HTMLElement>(made: Made, style: Partial<CSSStyleDeclaration>): Made {
  Object.assign(made.style, style);
  return made;
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", onClick);
  return made;
}

export function onWidthChange(watched: HTMLElement, changed: () => void): void {
  let width = watched.clientWidth;
  new ResizeObserver(() => {
    if (watched.clientWidth === width) return;
    width = watched.clientWidth;
    requestAnimationFrame(changed);
  }).observe(watched);
}

/** Runs the action that the event's key names, if any, in place of the browser's own. */
export function actOnKey(event: KeyboardEvent, actions: Record<string, () => void>): void {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}
