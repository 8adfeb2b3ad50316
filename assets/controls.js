// Keep the filter panel and the address in step.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  // What each control holds now. A value that differs from it is the user's doing.
  let held = {};

  const same = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);

  jt.showControls = function (controls, isNewPage) {
    const before = isNewPage ? {} : held;
    held = structuredClone(controls);
    for (const [name, { hidden, value, options }] of Object.entries(controls)) {
      const old = before[name];
      const setProps = window.dash_clientside.set_props;
      if (hidden !== Boolean(old?.hidden)) setProps({ control: name }, { hidden });
      if (old && same(old.value, value) && same(old.options, options)) continue;
      if (options) setProps({ menu: name }, { options, value });
      else setProps({ entry: name }, { value });
    }
  };

  function controlsChanged() {
    if (!jt.shown) return;
    const changes = {};
    for (const { prop_id: target, value } of window.dash_clientside.callback_context.triggered) {
      const name = target.match(/"(?:menu|entry)":"([^"]+)"/)?.[1];
      const control = held[name];
      if (!control || same(value, control.value)) continue;
      control.value = value;
      for (const other of control.resets) changes[other] ??= null;
      for (const other of control.pins) if (!held[other].hidden) changes[other] ??= held[other].value;
      changes[name] = control.is_switch ? String(value.length > 0) : value;
    }
    if (Object.keys(changes).length) jt.change(changes);
  }

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.jouletrace = { ...window.dash_clientside.jouletrace, controlsChanged };
})();
