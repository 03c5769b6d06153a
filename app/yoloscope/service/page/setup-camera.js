// A camera's screens: its address, and its picture with the lines, zones and classes.
import { $, explain, get, say, sleep } from "./common.js";
import { Drawing } from "./setup-drawing.js";
import { fromTemplate, link, row, showClasses, showFor, submit, toast } from "./setup-parts.js";

const PICTURE_PAUSE_MS = 300;
const KINDS = { line: "Line", zone: "Zone", ignore: "Ignored area" };

// With no `name`, it adds a camera.
export function addressScreen(session, name) {
  const form = fromTemplate("address-screen"), fields = form.elements;
  showFor(form, name === null ? "new" : "old");
  fields.address.required = name === null;
  if (name !== null) {
    $("h2", form).textContent = `Address of ${name}`;
    $(".cancel", form).href = link("camera", name);
    $(".second-stream", form).hidden = !session.camera(name).has_clips_from;
  }
  const edit = () => ({ type: "SaveCamera", camera: name, ...Object.fromEntries(new FormData(form)) });
  $(".test", form).onclick = () => fields.address.reportValidity() && submit(form, "Connecting…", () => session.test(edit()));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(form, "Saving… The first camera also loads the model, which can take a few minutes.", async () => {
      await session.change(edit());
      session.go(link("camera", name ?? fields.name.value.trim()));
    });
  };
  return { node: form, isBusy: () => true, onlyAdds: name === null };
}

export function cameraScreen(session, name) {
  const node = fromTemplate("camera-screen"), camera = () => session.camera(name);
  const shapeForm = $(".shape", node), shapeFields = shapeForm.elements;
  const drawing = new Drawing($("svg", node), $("canvas", node), { onChange: showTools, onDrawn: saveShape });

  // Whether it is saved or refused, the screen then shows what the box has.
  async function change(edit) {
    if (session.isSaving) return false;
    drawing.isLocked = true;
    const isSaved = await session.change({ camera: name, ...edit }).then(() => true, (error) => toast(explain(error), true));
    drawing.isLocked = false;
    if (node.isConnected && camera()) showSaved();
    return Boolean(isSaved);
  }

  async function saveShape(shape) {
    const isNew = shape.place === undefined;
    if (isNew && shape.kind !== "ignore") shape.name = freeName(shape.kind, camera().regions);
    if (isNew && shape.kind === "line") shape.sides = ["in", "out"];
    const isSaved = await change({ type: "SaveShape", ...shape, size: drawing.size });
    if (isNew && isSaved) drawing.select(camera().shapes.findLast((each) => each.kind === shape.kind));
    return isSaved;
  }

  function typedShape() {
    const shape = { ...drawing.selected }, sides = [shapeFields.left.value, shapeFields.right.value];
    if (shape.kind !== "ignore") shape.name = shapeFields.name.value;
    if (shape.kind === "line") shape.sides = sides.join() === "left,right" ? null : sides;
    return shape;
  }

  let shownInForm;

  function showTools() {
    const { placing, selected } = drawing;
    $(".tools", node).hidden = Boolean(placing || selected);
    $(".while-drawing", node).hidden = !placing;
    $(".finish", node).hidden = placing?.kind === "line";
    $(".finish", node).disabled = !(placing?.points.length > 2);
    $(".undo", node).disabled = !placing?.points.length;
    $(".drop-corner", node).disabled = !drawing.mayDropCorner;
    say($(".hint", node), hint(drawing));
    shapeForm.hidden = !selected;
    const wanted = JSON.stringify(selected && { ...selected, points: null });
    if (selected && wanted !== shownInForm) {  // A drag keeps what is being typed.
      showFor(shapeForm, selected.kind);
      shapeFields.name.value = selected.name;
      [shapeFields.left.value, shapeFields.right.value] = selected.sides ?? ["left", "right"];
    }
    shownInForm = wanted;
    $(".shape-rows", node).replaceChildren(...drawing.shapes.map((shape) => {
      const button = row("button", shape.name || `${KINDS.ignore} ${shape.place + 1}`, shape.name && KINDS[shape.kind]);
      return Object.assign(button, { ariaPressed: shape === selected, onclick: () => drawing.select(shape) });
    }));
  }

  function showSaved() {
    const { size, shapes, classes, all_classes, anchor_point } = camera(), anchor = $("[name=anchor]", node);
    const choose = (chosen) => change({ type: "ChooseObjects", classes: chosen, anchor_point: anchor.value });
    if (size) $(".stage", node).style.setProperty("--ratio", size[0] / size[1]);
    for (const button of $(".tools", node).children) button.disabled = !size;
    drawing.show(shapes, size);
    showClasses($(".classes", node), all_classes, classes, choose);
    anchor.value = anchor_point;
    anchor.onchange = () => choose(classes);
  }

  function update() {
    const { status, problems, size } = camera(), veil = $(".veil", node);
    veil.hidden = status === "ok";
    say(veil, problems[0] ?? "Connecting…");
    if (String(size) !== String(drawing.size)) showSaved();
  }

  $("h2", node).textContent = $(".rename input", node).value = name;
  $(".address", node).href = link("address", name);
  $(".blurs", node).hidden = !camera().blurs;
  $(".regions-file", node).hidden = !camera().has_regions_file;
  for (const button of $(".tools", node).children) button.onclick = () => drawing.begin(button.dataset.kind);
  $(".abandon", node).onclick = () => drawing.select(null);
  $(".undo", node).onclick = () => drawing.undo();
  $(".finish", node).onclick = () => drawing.finish();
  $(".drop-corner", node).onclick = () => drawing.dropCorner();
  $(".swap", node).onclick = () => saveShape({ ...typedShape(), sides: [shapeFields.right.value, shapeFields.left.value] });
  $(".delete", node).onclick = () => {
    const { kind, place, name: shapeName } = drawing.selected;
    if (!confirm(`Delete ${shapeName || "this ignored area"}?`)) return;
    drawing.select(null);
    change({ type: "RemoveShape", kind, place });
  };
  shapeForm.onsubmit = async (event) => {
    event.preventDefault();
    const isSame = JSON.stringify(typedShape()) === JSON.stringify(drawing.selected);
    if (isSame || await saveShape(typedShape())) drawing.select(null);
  };
  $(".rename", node).onsubmit = async (event) => {
    event.preventDefault();
    const newName = $(".rename input", node).value.trim();
    if (newName !== name && await change({ type: "RenameCamera", name: newName })) session.go(link("camera", newName));
  };
  $(".remove", node).onclick = async () => {
    if (confirm(`Remove ${name}? Its counts and clips are kept.`) && await change({ type: "RemoveCamera" })) session.go("#");
  };
  showSaved();
  showPictures($("canvas", node), name);
  return { node, update: () => camera() && update(), isBusy: () => Boolean(drawing.placing || drawing.selected) };
}

function hint({ placing, selected, shapes }) {
  if (placing) return placing.kind === "line" ? "Tap the line's two ends on the picture." : "Tap each corner in turn, and then Finish.";
  if (selected) return selected.kind === "line" ? "Drag it, or one of its ends." : "Drag it, or a corner. A small dot adds a corner.";
  return shapes.length ? "Tap a shape to change it." : "A line counts who crosses it, and a zone who is inside.";
}

function freeName(kind, regions) {
  let number = 1;
  while (regions.some((region) => region.name === `${kind} ${number}`)) number += 1;
  return `${kind} ${number}`;
}

// It ends when the screen is left.
async function showPictures(canvas, name) {
  do {
    try {
      const reply = document.hidden ? null : await get("api/setup/picture", { camera: name });
      if (reply?.status === 200) {
        const bitmap = await createImageBitmap(await reply.blob());
        Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
        canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
        bitmap.close();
      }
    } catch (error) {
      if (error.status === 401) return;  // The top of the page says what is wrong.
    }
    await sleep(PICTURE_PAUSE_MS);
  } while (canvas.isConnected);
}
