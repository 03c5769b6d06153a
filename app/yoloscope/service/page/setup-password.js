// The first screen of a new box: the one-use code, and the choice of a password.
import { $, Refusal, address } from "./common.js";
import { post, submit } from "./setup-parts.js";

const form = $("form"), fields = form.elements;

form.onsubmit = (event) => {
  event.preventDefault();
  submit(form, "Saving…", async () => {
    const password = fields.password.value, code = fields.code.value.replace(/[^0-9a-z]/gi, "");
    if (password !== fields.again.value) throw new Refusal(400, "The two passwords differ.");
    await post("api/setup/password", { password }, { "X-Setup-Code": code });
    await signIn(password);
    location.reload();
  });
};

// A browser remembers a login that is given this way, and so need not ask for what was just typed.
function signIn(password) {
  const request = new XMLHttpRequest();
  request.open("GET", address("api/status"), true, "owner", encodeURIComponent(password));
  return new Promise((resolve) => {
    request.onloadend = resolve;
    request.send();
  });
}
