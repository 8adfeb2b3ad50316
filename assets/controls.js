// Keep the filter panel and the address in step.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const FIELD = ".control.field input, .control.slider input[type=number]";
  // What each control holds now. A value that differs from it is the user's doing.
  let held = {};
  // The field whose text has been changed, and not yet taken in.
  let edited = null;

  const same = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  // A page's own script may amend what its controls are given, and the changes that they make.
  const pageScript = () => jt.controlScripts?.[jt.shown?.name];
  const nameOf = (field) => field.closest("[data-control]").dataset.control;

  // Tab selects a field's text, and new text would undo that just before the first key.
  function isInUse(name) {
    const field = document.activeElement;
    if (!field?.matches(FIELD) || nameOf(field) !== name) return false;
    return field === edited || field.selectionStart !== field.selectionEnd;
  }

  jt.showControls = function (controls, isNewPage) {
    pageScript()?.show(controls);
    const before = isNewPage ? {} : held;
    held = structuredClone(controls);
    for (const [name, { hidden, value, options }] of Object.entries(controls)) {
      const old = before[name];
      if (hidden !== Boolean(old?.hidden)) setProps({ control: name }, { hidden });
      if (old && !old.isBehind && same(old.value, value) && same(old.options, options)) continue;
      if (options) setProps({ menu: name }, { options, value });
      else if (isInUse(name)) held[name].isBehind = true;
      else setProps({ entry: name }, { value });
    }
  };

  function apply(values) {
    const changes = {};
    for (const [name, value] of values) {
      const control = held[name];
      if (!jt.shown || !control || same(value, control.value)) continue;
      control.value = value;
      for (const other of control.resets) changes[other] ??= null;
      for (const other of control.pins) if (!held[other].hidden) changes[other] ??= held[other].value;
      changes[name] = control.is_switch ? String(value.length > 0) : value;
    }
    pageScript()?.change(changes);
    if (Object.keys(changes).length) jt.change(changes);
  }

  // Dash reports a field some time after it loses focus, too late for the click that took it away.
  function takeIn(event) {
    const field = event.target;
    if (!field.matches?.(FIELD) || (event.type === "keydown" && event.key !== "Enter")) return;
    const name = nameOf(field);
    if (field === edited) {
      edited = null;
      if (field.type !== "number") apply([[name, field.value]]);
      else if (field.value && !field.validity.rangeOverflow && !field.validity.rangeUnderflow) {
        apply([[name, field.valueAsNumber]]);
      }
    } else if (held[name]?.isBehind) {
      setProps({ entry: name }, { value: held[name].value });
    }
  }
  document.addEventListener("input", ({ target }) => target.matches(FIELD) && (edited = target));
  for (const name of ["focusout", "keydown"]) document.addEventListener(name, takeIn);

  function controlsChanged() {
    const values = window.dash_clientside.callback_context.triggered.map(({ prop_id: id, value }) => [
      id.match(/"(?:menu|entry)":"([^"]+)"/)?.[1],
      value,
    ]);
    apply(values.filter(([name]) => !held[name]?.is_field));
  }

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.jouletrace = { ...window.dash_clientside.jouletrace, controlsChanged };
})();
