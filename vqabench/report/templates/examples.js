const { runs, examples, photos } = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters");
const cards = document.getElementById("cards");
const more = document.getElementById("more");
const PAGE = 24;
let matching = [];

const creditOf = (score) => (score >= 1 ? "full" : score > 0 ? "partial" : "none");

// Users' text goes in as text nodes only.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function card(example) {
  const made = element("div", "card");
  if (Object.hasOwn(photos, example.image)) {
    made.append(Object.assign(new Image(), { src: photos[example.image], alt: example.image }));
  }
  const humans = example.humans.map(([answer, times]) => `${answer} ×${times}`).join(", ");
  made.append(element("p", "question", example.question), element("p", "note", `Humans: ${humans}`));
  runs.forEach((run, n) => {
    const answer = `${example.answers[n] || "(blank)"} (${example.scores[n]})`;
    made.append(element("p", "", `${run}: `, element("b", creditOf(example.scores[n]), answer)));
  });
  made.append(element("p", "note", `${example.id} · ${example.type} · ${example.answerType}`));
  return made;
}

function showMore() {
  cards.append(...matching.slice(cards.children.length, cards.children.length + PAGE).map(card));
  more.hidden = cards.children.length >= matching.length;
}

function filter() {
  const { text, answerType, type, run, credit, beats } = Object.fromEntries(new FormData(form));
  const wanted = text.trim().toLowerCase();
  const wordsOf = (e) => [e.id, e.question, ...e.answers, ...e.humans.map(([answer]) => answer)];
  matching = examples.filter(
    (e) =>
      (!answerType || e.answerType === answerType) &&
      (!type || e.type === type) &&
      (!credit || creditOf(e.scores[run]) === credit) &&
      (!beats || e.scores[run] > e.scores[beats]) &&
      (!wanted || wordsOf(e).some((words) => words.toLowerCase().includes(wanted))),
  );
  const [shown, total] = [matching, examples].map((list) => list.length.toLocaleString("en"));
  document.getElementById("count").textContent = `${shown} of ${total} examples match.`;
  cards.replaceChildren();
  showMore();
}

for (const field of ["answerType", "type"]) {
  const values = [...new Set(examples.map((example) => example[field]))].filter(Boolean).sort();
  form.elements[field].append(...values.map((value) => new Option(value, value)));
}
for (const field of ["run", "beats"]) {
  form.elements[field].append(...runs.map((run, n) => new Option(run, n)));
}
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
filter();
