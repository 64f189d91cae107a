// Each leak, and growth that is no leak, with its curve, holder and source lines.

/**
 * Growth that no allocation explains is drawn from the process's resident memory.
 * @param {Run} run
 * @param {Growth} growth
 */
function growthChart(run, growth) {
  const unit = growth.series === "training" ? "step" : "batch";
  const ownSteps =
    growth.worker || unit !== "step" ? [] : run.step_columns[run.ranks.findIndex(({ rank }) => rank === growth.rank)];
  const resident = (ownSteps ?? []).flatMap(([step, , bytes]) => (bytes ? [{ x: step, values: [bytes] }] : []));
  const held = growth.curve.map((bytes, index) => ({ x: index * growth.curve_stride, values: [bytes] }));
  const [samples, what] = held.length ? [held, "held"] : [resident, "resident in the whole process"];
  if (!samples.length) return null;
  return new Chart({
    label: "Growth over the run",
    series: [growth.verdict === "leak" ? "leaked" : "other"],
    samples,
    end: held.length * growth.curve_stride,
    height: 190,
    unit: "bytes",
    formatX: (x) => `${unit} ${asCount(x)}`,
    describe: (index) => {
      const { x, values } = samples[index];
      return [
        note(`${asBytes(values[0])} ${what} ${growth.curve_stride > 1 ? "around" : "after"} ${unit} ${asCount(x)}`),
      ];
    },
  }).node;
}

/**
 * @param {Run} run
 * @param {Growth} growth
 */
function growthCard(run, growth) {
  const title = (run.ranks.length > 1 ? `rank ${growth.rank}: ` : "") + growth.headline;
  return html(
    "article",
    { class: growth.verdict === "leak" ? "card urgent" : "card" },
    html("h2", {}, html("span", { class: "badge" }, growth.verdict), " ", title),
    facts([
      [
        "Allocated at",
        growth.file &&
          html("code", { title: growth.file }, asPlace(growth) + (growth.in_backward ? ", in its backward pass" : "")),
      ],
      ["Tensor", growth.dtype && html("code", {}, `${growth.dtype}[${growth.shape?.join(", ") ?? ""}]`)],
      ["Held by", growth.held_by ? html("code", {}, growth.held_by) : "not known"],
      [
        "Grew over",
        `${growth.series === "training" ? "steps" : "evaluation batches"} ${growth.first_step} to ${growth.last_step}: ${growth.reason}`,
      ],
    ]),
    sourceLines(growth.source, growth.line),
    growthChart(run, growth),
    growth.lines.length > 1 &&
      table(growth.lines, [
        { title: "Allocated at", value: asPlace, whole: (line) => line.file },
        { title: "Module", value: (line) => line.module },
        { title: "Per step", value: (line) => line.bytes_per_step, format: asBytes, bar: true },
        { title: "In all", value: (line) => line.bytes, format: asBytes },
      ]),
  );
}

/** @type {View} */
const leaksView = (run, rank) => {
  const { leaks, growth, missing, headline, count } = run.leaks;
  const all = [...leaks, ...growth].sort((a, b) => Number(b.rank === rank) - Number(a.rank === rank));
  return [
    missing ? card("No verdict", note(missing)) : !leaks.length && card(headline[0].toUpperCase() + headline.slice(1)),
    ...all.map((one) => growthCard(run, one)),
    count > all.length && note(`These are the largest of ${count}; stepscope leaks --top 0 lists them all.`),
  ];
};
