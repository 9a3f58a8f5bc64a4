// Compare the widgets in the DOM with the snapshot that the server sends at the end of each run. Only the browser knows
// of an input that is partially typed, rejected or still in transit. While one exists, results are dimmed and downloads
// are deferred. Nothing is persisted.
(() => {
  if (window.isTbmodelScreenLoaded) return;
  window.isTbmodelScreenLoaded = true;
  const RERUN_DELAY_MS = 2000;
  const RECONNECT_RERUN_DELAY_MS = 100;
  const DIM_DELAY_MS = 250;
  const CHECK_DELAY_MS = 60;
  const findElement = (selector, root = document) => root.querySelector(selector);
  const findElements = (selector, root = document) => [...root.querySelectorAll(selector)];
  const removeWhitespace = (text) => String(text).replace(/\s/g, "");
  const app = findElement('[data-testid="stApp"]');
  const banner = Object.assign(document.createElement("div"), { id: "screen-banner", role: "alert", hidden: true });
  const bannerText = banner.appendChild(document.createElement("span"));
  const closeButton = banner.appendChild(document.createElement("button"));
  document.body.append(banner);

  let snapshot; // see AppContext.build_run_snapshot
  let snapshotJson;
  let bannerMessages; // translated text, by message key
  let isAwaitingRun;
  let wasOffline;
  let hasLostData;
  let lastStaleReason;
  let lastCaseKey;
  let deferredClick; // { selector, isLink, isRetry }
  let lastDownloadClick;
  let rerunTimer;
  let dimTimer;
  let checkTimer;
  let isAfterHistoryTraversal; // from Back or Forward until the next click

  // A changed selection replaces the history entry, so that Back returns to the previous page. A page change
  // preserves the query string.
  const originalPushState = history.pushState.bind(history);
  history.pushState = (state, title, url) => {
    const nextUrl = new URL(url, location.href);
    nextUrl.pathname = nextUrl.pathname.replace(/\/start$/, "/"); // Streamlit uses /start for the root after reconnecting
    if (nextUrl.pathname === location.pathname) {
      if (nextUrl.search) history.replaceState(state, title, nextUrl);
    } else if (!isAfterHistoryTraversal) {
      originalPushState(state, title, nextUrl.pathname + location.search);
    }
  };

  // A run of the page that Back has left may still arrive, and Streamlit would then push that page again.
  addEventListener("popstate", () => {
    isAfterHistoryTraversal = true;
    deferredClick = null;
  });

  // Parse the snapshot if it has changed, and detect a new server session.
  function readSnapshot() {
    const element = findElement("[data-receipt]");
    if (!element || element.dataset.receipt === snapshotJson) return;
    const previousSnapshot = snapshot;
    bannerMessages = element.dataset;
    snapshotJson = element.dataset.receipt;
    snapshot = JSON.parse(snapshotJson);
    isAwaitingRun = false;
    document.documentElement.lang = snapshot.language;
    if (previousSnapshot?.sessionToken !== snapshot.sessionToken) {
      history.replaceState(history.state, "", `?${snapshot.queryString}`);
      hasLostData ||= previousSnapshot?.hasUserData;
      deferredClick = null;
    } else if (snapshot.hasUserData) {
      hasLostData = false;
    }
  }

  // Return the value that `widget` displays, in the format of `snapshot.widgetValues`.
  function getDisplayedValue(widget) {
    const sliders = findElements('input[type="range"]', widget);
    if (sliders.length) return sliders.map((input) => parseFloat(input.getAttribute("aria-valuetext")));
    if (findElement('[data-testid="stFileUploader"]', widget)) {
      return findElements('[data-testid="stFileChip"]', widget).map(() => "file");
    }
    const input = findElement("input", widget);
    if (input) return [input.value];
    return findElements("button[data-variant]", widget).map((button) => button.hasAttribute("data-selected"));
  }

  // Return the value of `widget` that the results were computed from. A fragment run sends no snapshot: its results
  // carry their trade-off in `data-lambda`, and the opacity slider affects no result.
  function getExpectedValue(widget) {
    const key = widget.className.match(/st-key-(view-\S+)/)[1];
    if (key.startsWith("view-lambda-")) {
      return [Number(findElement("[data-lambda]")?.dataset.lambda ?? getDisplayedValue(widget)[0])];
    }
    return key.startsWith("view-opacity-") ? getDisplayedValue(widget) : snapshot.widgetValues[key];
  }

  function isOutOfSync(widget) {
    return removeWhitespace(getDisplayedValue(widget)) !== removeWhitespace(getExpectedValue(widget));
  }

  // Return why the results may be stale: "refused", "typing" or "waiting". Return "" if they are current.
  function getStaleReason() {
    if (findElement('[data-testid="stFileChip"][aria-invalid="true"]')) return "refused";
    const outOfSyncWidgets = findElements('[class*="st-key-view-"]').filter(isOutOfSync);
    const hasTextFocus = (widget) => findElement('input:focus:not([type="range"], [type="file"])', widget);
    if (outOfSyncWidgets.some(hasTextFocus)) return "typing";
    return outOfSyncWidgets.length || isAwaitingRun ? "waiting" : "";
  }

  function requestRerun() {
    rerunTimer = null;
    if (app.dataset.testScriptState === "notRunning") findElement(".st-key-refresh button")?.click();
  }

  // Dimming restyles the whole page, which would delay the awaited response, so "waiting" dims after DIM_DELAY_MS.
  function updateDimming(staleReason) {
    const applyDimming = () => document.body.classList.toggle("in-doubt", Boolean(staleReason));
    clearTimeout(dimTimer);
    if (staleReason === "waiting") dimTimer = setTimeout(applyDimming, DIM_DELAY_MS);
    else applyDimming();
    document.body.classList.toggle("refused", staleReason === "refused");
  }

  // Scroll to the top when the reader study displays another case, or a notice above the current case.
  function scrollToNewCase() {
    const caseId = findElement("[data-case]")?.dataset.case;
    const hasNotice = Boolean(findElement(".st-key-reading-notice .notice"));
    const caseKey = caseId === undefined ? null : `${caseId}:${hasNotice}`;
    if (caseKey && caseKey !== lastCaseKey) findElement('[data-testid="stMain"]').scrollTo(0, 0);
    lastCaseKey = caseKey;
  }

  function getBannerMessageKey(isOffline, staleReason, hasUnacknowledgedInput) {
    if (isOffline) return "offline";
    if (staleReason === "refused") return "refused";
    if (hasLostData) return "lost";
    return hasUnacknowledgedInput ? "waiting" : "";
  }

  function updateBanner(messageKey) {
    if (banner.dataset.message === messageKey) return;
    banner.dataset.message = messageKey;
    banner.hidden = !messageKey;
    bannerText.textContent = bannerMessages[messageKey] ?? "";
    closeButton.textContent = bannerMessages.close;
  }

  // Replay the deferred click once the results are current. A failed download is retried once.
  function replayDeferredClick(isBusy, staleReason) {
    if (lastDownloadClick && findElement('[data-testid="stDownloadButtonError"]')) {
      deferredClick = { ...lastDownloadClick, isRetry: true };
      lastDownloadClick = null;
    }
    if (!deferredClick || isBusy) return;
    const canLeavePage = staleReason === "refused" && deferredClick.isLink;
    if (staleReason && !canLeavePage) return;
    const { selector, isLink, isRetry } = deferredClick;
    lastDownloadClick = isRetry || isLink ? null : deferredClick;
    deferredClick = null;
    findElement(selector)?.click();
  }

  // Request a numeric keypad for every text input except the population name, whose widget is named "words".
  function setDecimalInputMode() {
    const selector = '[class*="st-key-view-"]:not([class*="st-key-view-words"]) [data-testid="stTextInput"] input:not([inputmode])';
    for (const input of findElements(selector)) input.inputMode = "decimal";
  }

  // Coalesce a burst of changes into one check, by which time most responses have arrived.
  function scheduleCheck() {
    if (checkTimer) return;
    document.body.dataset.screen = "unchecked";
    checkTimer = setTimeout(checkScreen, CHECK_DELAY_MS);
  }

  // Compare the DOM with the snapshot, and publish the result in `document.body.dataset.screen`.
  function checkScreen() {
    clearTimeout(checkTimer);
    checkTimer = null;
    readSnapshot();
    if (!snapshot) {
      delete document.body.dataset.screen;
      return;
    }
    scrollToNewCase();
    const isOffline = app.dataset.testConnectionState !== "CONNECTED";
    if (wasOffline && !isOffline) {
      // The server may have lost the session or an input.
      isAwaitingRun = true;
      setTimeout(requestRerun, RECONNECT_RERUN_DELAY_MS);
    }
    wasOffline = isOffline;
    const staleReason = getStaleReason();
    const isBusy = isOffline || app.dataset.testScriptState !== "notRunning";
    document.body.dataset.screen = staleReason || (isBusy ? "busy" : "current");
    if (staleReason !== lastStaleReason) {
      lastStaleReason = staleReason;
      updateDimming(staleReason);
    }

    // A rerun resends an input that the server missed. A drag, upload or open list in progress has not been sent yet.
    const hasUnacknowledgedInput =
      !isBusy &&
      staleReason &&
      staleReason !== "refused" &&
      !findElement('[data-dragging], [data-testid="stFileChip"], [role="listbox"]');
    if (hasUnacknowledgedInput) {
      rerunTimer ??= setTimeout(requestRerun, RERUN_DELAY_MS);
    } else {
      clearTimeout(rerunTimer);
      rerunTimer = null;
    }

    updateBanner(getBannerMessageKey(isOffline, staleReason, hasUnacknowledgedInput));
    replayDeferredClick(isBusy, staleReason);
    setDecimalInputMode();
  }

  // Defer a download or a page change until the server has received every input that the screen displays.
  addEventListener("click", (event) => {
    if (event.isTrusted) isAfterHistoryTraversal = false;
    readSnapshot();
    if (event.target.closest('.stButton button, [class*="st-key-expander-"] summary')) isAwaitingRun = Boolean(snapshot);
    const downloadButton = event.target.closest('[data-testid="stDownloadButton"] button');
    const link = event.target.closest('a[data-testid$="NavLink"], a[data-testid="stTopNavDropdownLink"]');
    const isSameTabLink = link && !event.ctrlKey && !event.metaKey;
    if (snapshot && event.isTrusted && (downloadButton || (isSameTabLink && getStaleReason()))) {
      event.preventDefault();
      event.stopPropagation();
      if (link) {
        deferredClick = { isLink: true, selector: `a[data-testid][href="${CSS.escape(link.getAttribute("href"))}"]` };
      } else if (getStaleReason() !== "refused") {
        const keyClass = downloadButton.closest('[class*="st-key-"]').className.match(/st-key-\S+/)[0];
        deferredClick = { selector: `.${keyClass} button:enabled` };
      }
    }
    setTimeout(checkScreen);
  }, true);

  // Make Tab commit the text typed in a select box, as Enter does.
  addEventListener("keydown", (event) => {
    const selectBox = event.target.closest('[class*="st-key-view-"]:has([role="combobox"][aria-expanded="true"])');
    if (!selectBox) return;
    readSnapshot();
    if (event.key === "Tab" && (isOutOfSync(selectBox) || event.target.hasAttribute("aria-activedescendant"))) {
      event.target.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true, cancelable: true }));
    }
  }, true);

  addEventListener("beforeunload", (event) => {
    if (snapshot?.hasUnsavedWork) event.preventDefault();
  });

  closeButton.onclick = () => {
    hasLostData = false;
    checkScreen();
  };
  for (const eventType of ["input", "focusout", "keyup"]) addEventListener(eventType, scheduleCheck, true);
  new MutationObserver(checkScreen).observe(app, { attributeFilter: ["data-test-connection-state"] });
  new MutationObserver(scheduleCheck).observe(app, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-test-script-state", "data-selected", "data-dragging", "aria-valuetext", "aria-invalid", "aria-expanded", "value", "disabled", "data-case"],
  });
  checkScreen();
})();
