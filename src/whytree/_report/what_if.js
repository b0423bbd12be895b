// What if: the answer is looked up in the row's curves. A step ends at its cut, and includes it.
{
  const detail = document.getElementById("detail");
  const part = (name) => detail.querySelector(`.what-if [data-part=${name}]`);
  const summed = (gaps) => gaps.map(((sum) => (gap) => (sum += gap))(0));
  let scale; // how the row's numbers and answers are written
  let curve; // of the chosen column

  function written(number, [before, after], decimals) {
    const digits = { minimumFractionDigits: decimals ?? 0, maximumFractionDigits: decimals ?? 20 };
    const size = Math.abs(number);
    const text = size.toLocaleString("en", { ...digits, useGrouping: size >= 10000 });
    return `${number < 0 ? "-" : ""}${before}${text}${after}`;
  }

  function numberAt(step) {
    const level = curve.levels[step];
    if (scale.texts) return scale.texts[level];
    return scale.unit && written(level / 10 ** scale.decimals, scale.unit, scale.decimals);
  }

  const kindAt = (step) => curve.kinds?.[step] ?? 0; // of answer: 0 is the row's own, and -1 none
  const stepOf = (value) => (curve.choices ? value : curve.ends.findIndex((end, i) => i && value <= end) - 1);
  const isOffered = (x) => curve.ends[0] <= x && x <= curve.ends.at(-1) && (Number.isInteger(x) || !curve.whole);
  const label = (value) => curve.choices?.[value] ?? written(value, curve.unit);

  function sentence(lead, kind, number) {
    const answer = scale.answers[kind];
    const figure = number && `${scale.subject} is ${number}`;
    return `${lead}, ${[answer && `the model gives ${answer}`, figure].filter(Boolean).join(", and ")}.`;
  }

  function say(text, look) {
    Object.assign(part("answer"), { value: text, className: look });
    part("slider").ariaValueText = text;
  }

  function show(value) {
    const step = stepOf(value);
    const lead = `With ${curve.title} at ${label(value)}`;
    if (kindAt(step) < 0) return say(`${lead}, no answer is known.`, "moved");
    say(sentence(lead, kindAt(step), numberAt(step)), kindAt(step) ? "moved turned" : "moved");
  }

  function place(value) {
    part("slider").value = Math.max(0, curve.stops.findLastIndex((stop) => stop <= value));
    for (const button of part("choices").children) button.ariaPressed = button.value === `${value}`;
  }

  function typed() {
    const value = part("value").valueAsNumber;
    if (isOffered(value)) {
      place(value);
      return show(value);
    }
    say(`Enter a ${curve.whole ? "whole " : ""}number from ${curve.limits.map(label).join(" to ")}.`, "");
  }

  function move(value) {
    part("value").value = value;
    place(value);
    show(value);
  }

  function reset() {
    part("value").value = curve.start ?? "";
    place(curve.start ?? NaN);
    say(sentence(`As it is now (${curve.title}: ${curve.was})`, 0, scale.now), "");
  }

  function drawBars() {
    const steps = curve.stops.map(stepOf);
    const height = (step) => (scale.texts ? parseFloat(numberAt(step).replace(/^\D+/, "")) : curve.levels[step]);
    const known = steps.filter((step) => kindAt(step) >= 0).sort((one, other) => curve.levels[one] - curve.levels[other]);
    const [low, high] = [known[0], known.at(-1)];
    part("bars").replaceChildren(...steps.map((step, i) => {
      const bar = document.createElement("i");
      const share = (height(step) - height(low)) / (height(high) - height(low)) || 0;
      bar.style.height = kindAt(step) < 0 ? 0 : `${15 + 85 * share}%`;
      bar.classList.toggle("turned", kindAt(step) > 0);
      bar.classList.toggle("own", curve.stops[i] === curve.start);
      return bar;
    }));
    part("bars").parentElement.style.setProperty("--stops", steps.length);
    part("slider").max = steps.length - 1;
    part("low").textContent = label(curve.stops[0]);
    part("high").textContent = label(curve.stops.at(-1));
    const numbers = new Set([low, high].map(numberAt).filter(Boolean));
    part("span").textContent = numbers.size ? `bars: ${[...numbers].join(" to ")}` : "";
  }

  function choiceButton(text, step) {
    const button = Object.assign(document.createElement("button"), { type: "button", value: step });
    const gives = [numberAt(step), kindAt(step) && scale.answers[kindAt(step)]].filter(Boolean);
    button.append(text, Object.assign(document.createElement("small"), { textContent: gives.join(", so ") }));
    button.classList.toggle("turned", kindAt(step) > 0);
    return button;
  }

  function choose() {
    const option = part("column").selectedOptions[0];
    curve = { title: option.text, ...JSON.parse(option.dataset.common), ...JSON.parse(option.dataset.own) };
    curve.levels = summed(curve.levels);
    if (curve.choices) {
      curve.stops = [...curve.choices.keys()];
    } else {
      if (curve.whole) curve.ends = summed(curve.ends);
      const [low, high] = curve.limits;
      const stops = new Set([low, high, curve.start ?? low, ...curve.marks, ...curve.stops]);
      curve.stops = [...stops].filter((x) => low <= x && x <= high && isOffered(x)).sort((one, other) => one - other);
    }
    const slides = !curve.choices || curve.ordered;
    part("choices").replaceChildren(...(slides ? [] : curve.choices.map(choiceButton)));
    part("bars").parentElement.hidden = !slides;
    part("value").parentElement.hidden = Boolean(curve.choices);
    part("value").step = curve.whole ? 1 : "any";
    if (slides) drawBars();
    reset();
  }

  new MutationObserver(() => {
    if (!part("column")) return;
    scale = JSON.parse(part("column").dataset.scale);
    choose();
  }).observe(detail, { childList: true });

  detail.addEventListener("input", ({ target }) => {
    if (target === part("column")) choose();
    if (target === part("slider")) move(curve.stops[target.value]);
    if (target === part("value")) typed();
  });

  detail.addEventListener("click", ({ target }) => {
    const button = target.closest(".what-if button");
    if (!button) return;
    if (button === part("reset")) return reset();
    if (button.parentElement === part("choices")) return move(Number(button.value));
    part("column").selectedIndex = button.value;
    choose();
    part("column").focus();
  });
}
