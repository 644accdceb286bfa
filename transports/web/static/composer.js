// The box to write in: Enter, replies and images.

import { clearProblem, showProblem } from "./forms.js";
import { call } from "./server.js";

const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function setUpComposer(form) {
  const { text, reply_to: replyTo, client_id: clientId, to } = form.elements;
  const replying = form.querySelector(".replying");
  const attached = form.querySelector(".attached");
  const hasKeyboard = matchMedia("(pointer: fine)").matches;

  function reply(id, gist) {
    replyTo.value = id;
    replying.hidden = !id;
    replying.querySelector("bdi").textContent = gist;
  }

  // The id changes only once a message is known to be stored, so sending again after a failure is safe.
  function renewId() {
    clientId.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }

  async function attach(files) {
    clearProblem(form);
    form.ariaBusy = "true";
    for (const file of files) {
      try {
        const { id } = await call("/me/images", file);
        const remove = create("button", { type: "button", ariaLabel: `Remove ${file.name}` });
        const item = create("li");
        remove.append(create("img", { src: `/me/images/${id}`, alt: "" }), "×");
        remove.addEventListener("click", () => item.remove());
        item.append(remove, create("input", { type: "hidden", name: "images", value: id }));
        attached.append(item);
      } catch (refusal) {
        showProblem(form, `${file.name.replaceAll("`", "'")}: ${refusal.message}`);
      }
    }
    form.ariaBusy = null;
  }

  addEventListener("click", (event) => {
    const link = event.target.closest("a.reply, .replying a");
    if (!link) return;
    event.preventDefault();
    reply(link.closest(".message")?.id ?? "", link.dataset.gist ?? "");
    text.focus();
  });
  text.addEventListener("keydown", (event) => {
    if (event.key === "Escape") reply("", "");
    if (event.key === "Enter" && hasKeyboard && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  text.addEventListener("paste", ({ clipboardData: { files } }) => files.length && attach([...files]));
  form.querySelector("[type=file]").addEventListener("change", ({ target }) => {
    attach([...target.files]);
    target.value = "";
  });
  form.addEventListener("refused", ({ detail: code }) => code === "client_id_reused" && renewId());
  form.addEventListener("accepted", (event) => {
    event.preventDefault();
    const sent = event.detail.get("text");
    const typedSince = text.value.startsWith(sent) ? text.value.slice(sent.length) : text.value;
    form.reset();
    text.value = typedSince;
    attached.replaceChildren();
    reply("", "");
    renewId();
    document.querySelector(".stream").scrollTop = 0; // It scrolls from the bottom.
  });
  if (hasKeyboard && (!to || to.value)) text.focus();
}
