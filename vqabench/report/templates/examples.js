const data = JSON.parse(document.getElementById("data").textContent);
const { runs, examples, photos, confusions, metric } = data;
const form = document.getElementById("filters");
const cards = document.getElementById("cards");
const more = document.getElementById("more");
const PAGE = 24;
const SHORT_REPLY = 120;
const NO_PHOTO = {
  "left out": "The photo was left out, to keep this page small.",
  missing: "No photo was found for this question.",
  damaged: "The photo could not be read.",
};
let matching = [];
let shownFilters = null;

// Users' text goes in as text nodes only.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function answerText(reply) {
  if (reply.state === "missing") return "(no prediction)";
  if (reply.state !== "unread") return reply.answer || "(blank)";
  return reply.cutOff ? "(unread: the reply looks cut off)" : "(unread: no answer found)";
}

function scoreText(reply) {
  const points = Number((reply.score * metric.factor).toPrecision(3));
  const unit = metric.factor === 100 ? "%" : "";
  const parts = [reply.score === null ? "Not scored" : `${metric.label} ${points}${unit}`];
  if ("confidence" in reply) parts.push(`confidence ${reply.confidence}`);
  return parts.join(" · ");
}

function replyBlock(reply, run) {
  const made = element("div", "reply");
  made.append(
    element("p", "", `${runs[run]}: `, element("b", reply.credit ?? "", answerText(reply))),
    element("p", "note score", scoreText(reply)),
  );
  if (reply.written) {
    const title = reply.state === "unread" ? "The reply" : "Extracted from";
    const written = element("details", "note", element("summary", "", title));
    written.append(element("p", "written", reply.written));
    written.open = reply.written.length <= SHORT_REPLY;
    made.append(written);
  }
  return made;
}

function truthBlock({ options, references }) {
  if (options?.length) {
    const lines = options.map(([letter, text]) =>
      letter === references[0][0]
        ? element("li", "full", `${letter}. ${text} (true)`)
        : element("li", "", `${letter}. ${text}`),
    );
    return element("ul", "options", ...lines);
  }
  const areVotes = data.areVotes && (references.length > 1 || references[0][1] > 1);
  const texts = references.map(([answer, times]) => (areVotes ? `${answer} ×${times}` : answer));
  const title = areVotes ? "Humans" : texts.length > 1 ? "Accepted answers" : "True answer";
  return element("p", "note", `${title}: ${texts.join(areVotes ? ", " : " | ")}`);
}

function card(example) {
  const made = element("article", "card");
  if (example.noPhoto) {
    made.append(element("p", "note no-photo", NO_PHOTO[example.noPhoto]));
  } else if ("image" in example) {
    made.append(Object.assign(new Image(), { src: photos[example.image], alt: example.image }));
  }
  const place = new Set([example.id, ...example.types, example.answerType].filter(Boolean));
  made.append(element("p", "question", example.question), truthBlock(example));
  made.append(...example.replies.map(replyBlock), element("p", "note", [...place].join(" · ")));
  return made;
}

function showMore() {
  cards.append(...matching.slice(cards.children.length, cards.children.length + PAGE).map(card));
  more.hidden = cards.children.length >= matching.length;
}

function searchTextOf(example) {
  const parts = [example.id, example.question, ...example.references.map(([answer]) => answer)];
  parts.push(...(example.options ?? []).map(([, text]) => text));
  parts.push(...example.replies.flatMap((reply) => [reply.answer, reply.written ?? ""]));
  return parts.join("\n").toLowerCase();
}
const searchTexts = examples.map(searchTextOf);

// Every word must occur, and words in quotes must occur together.
function termsOf(text) {
  const found = text.toLowerCase().matchAll(/["“”]([^"“”]+)["“”]?|[^\s"“”]+/g);
  return [...found].map((match) => match[1] ?? match[0]);
}

function filter() {
  const wanted = Object.fromEntries(new FormData(form));
  const terms = termsOf(wanted.text);
  matching = examples.filter((example, n) => {
    const reply = example.replies[wanted.run];
    const lead = reply.score - example.replies[wanted.beats || wanted.run].score;
    return (
      (!wanted.answerType || example.answerType === wanted.answerType) &&
      (!wanted.type || example.types.includes(wanted.type)) &&
      (!wanted.credit || reply.credit === wanted.credit) &&
      (!wanted.state || reply.state === wanted.state) &&
      (!wanted.confusion || reply.confusion === Number(wanted.confusion)) &&
      (!wanted.beats || (metric.lowerIsBetter ? lead < 0 : lead > 0)) &&
      terms.every((term) => searchTexts[n].includes(term))
    );
  });
  const [shown, total] = [matching, examples].map((list) => list.length.toLocaleString("en"));
  document.getElementById("count").textContent = `${shown} of ${total} examples match.`;
  cards.replaceChildren();
  showMore();
}

// The address holds the filters, as in #examples?type=how+many, so Back and a reload keep them.
function addressParts() {
  const [section, ...filters] = location.hash.slice(1).split("?");
  return { section, filters: filters.join("?") };
}

function followAddress() {
  const { filters } = addressParts();
  if (filters === shownFilters) return;
  shownFilters = filters;
  const values = new URLSearchParams(filters);
  const choose = (field) => {
    const value = values.get(field.name) ?? "";
    if (field.value !== value) field.value = value;
    if (field.selectedIndex === -1) field.selectedIndex = 0;
  };
  choose(form.elements.run);
  const pairs = confusions[form.elements.run.value].map((label, n) => new Option(label, n));
  form.elements.confusion.replaceChildren(new Option("any", ""), ...pairs);
  form.querySelectorAll("[name]").forEach(choose);
  for (const link of document.querySelectorAll("nav a")) {
    link.hash = link.hash.split("?")[0] + (filters && `?${filters}`);
  }
  document.getElementById("clear").disabled = !filters;
  filter();
}

function changeAddress(values, { isNewStep }) {
  // The question mark keeps the browser from jumping to the heading.
  const address = `#examples?${new URLSearchParams(values)}`;
  if (isNewStep) location.assign(address);
  else location.replace(address);
  followAddress();
}

form.addEventListener("input", ({ target }) => {
  if (target.name === "run") form.elements.confusion.value = "";
  const values = [...new FormData(form)].filter(([name, value]) => value && `${name}${value}` !== "run0");
  const isTypingOn = target.name === "text" && new URLSearchParams(shownFilters).has("text");
  changeAddress(values, { isNewStep: !isTypingOn });
});
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", () => changeAddress([], { isNewStep: true }));
more.addEventListener("click", showMore);
window.addEventListener("hashchange", followAddress);

function showSection() {
  document.getElementById(addressParts().section)?.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  location.assign(link.getAttribute("href"));
  followAddress();
  showSection();
});

function offer(name, values) {
  const distinct = [...new Set(values)].filter(Boolean).sort();
  form.elements[name].append(...distinct.map((value) => new Option(value, value)));
  form.elements[name].parentElement.hidden = distinct.length < 2;
}

offer("answerType", examples.map((example) => example.answerType));
offer("type", examples.flatMap((example) => example.types));
offer("state", examples.flatMap((example) => example.replies.map((reply) => reply.state)));
form.elements.state.parentElement.hidden = form.elements.state.length < 2;
for (const field of [form.elements.run, form.elements.beats]) {
  field.append(...runs.map((run, n) => new Option(run, n)));
  field.parentElement.hidden = runs.length < 2;
}
followAddress();
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") showSection();
