% Compares gpuArray's sizes, display, views and assignments with Octave's own.

%!function x = assigned (x, value, varargin)
%!  x(varargin{:}) = value;
%!endfunction

%!test
%! for A = {5, single(1:3), magic(4) > 8, rand(2, 3, 4), [], zeros(0, 3), eye(2), rand(1, 1, 2)}
%!   G = gpuArray (A{1});
%!   agree (@(x) x, A);
%!   for f = {@size, @numel, @ndims, @length, @rows, @columns, @isempty, @isscalar, @isvector, ...
%!            @isrow, @ismatrix, @isreal, @isnumeric, @isfloat, @islogical, @underlyingType, ...
%!            @(x) size (x, 3), @(x) nthargout (1:2, @size, x), @(x) cellfun ("numel", {x})}
%!     assert (f{1} (G), f{1} (A{1}));
%!   end
%!   x = full (A{1});
%!   shown = evalc ("x, disp (x), display (x), s = struct ('x', x), c = {x}");
%!   x = G;
%!   assert (evalc ("x, disp (x), display (x), s = struct ('x', x), c = {x}"), shown);
%! end
%! assert ({class(G), isgpuarray(G), isgpuarray(1), existsOnGPU(G), gather("text")},
%!         {"gpuArray", true, false, true, "text"});

%!test
%! for f = {@(x) reshape (x, 4, []), @(x) reshape (x, [1, 1, 24]), @(x) permute (x, [3, 1, 2]), ...
%!          @(x) ipermute (x, [3, 1, 2]), @(x) permute (x, [4, 2, 1, 3]), @(x) squeeze (x(1, :, :)), ...
%!          @(x) x(:, :)', @(x) x(:, :).'(:), @(x) reshape (x(:, 2:3, :), 4, 4), @vec, @fliplr, ...
%!          @flipud, @(x) flip (x, 3), @(x) (x + 1)(2, end)}
%!   agree (f{1}, {rand(2, 3, 4)});
%! end

%!test
%! indices = {{":"}, {1}, {2:4}, {(2:4)'}, {4:-2:1}, {[]}, {1:0}, {[1, 3; 2, 4]}, {1, 1}, ...
%!            {":", 1}, {1, ":"}, {":", ":"}, {":", []}, {1, 1, 1, 1}, {":", ":", 1}, {true, ":"}};
%! for A = {magic(4), single(1:6), (1:6)' > 2, rand(2, 3, 4), rand(1, 1, 5)}
%!   for index = indices
%!     agree (@(x) x(index{1}{:}), A);
%!     part = A{1}(index{1}{:});
%!     agree (@(x) assigned (x, 1, index{1}{:}), A);
%!     agree (@(x) assigned (x, single (7), index{1}{:}), A);
%!     agree (@(x) assigned (x, part < 0.5, index{1}{:}), A);
%!     agree (@(x) assigned (x, 1 - x(index{1}{:}), index{1}{:}), A);
%!   end
%! end

% Octave's rules for sides turn on which are 0 or 1. Each use must follow them, or be refused.
%!test
%! uses = {@squeeze, @vec, @flip, @(x) permute (x, [3, 1, 2]), @(x) x(x > 0.5), @(x) x(1:end), ...
%!         @(x) x((1:end)'), @(x) x([]), @(x) x(zeros (0, 1)), @(x) x(:, :), @(x) x(:, 1:end), ...
%!         @(x) x(end:-1:1, :, :), @(x) x(false), @(x) x(true (size (x))), @(x) x(true (numel (x), 1)), ...
%!         @(x) assigned (x, 1, ":"), @(x) assigned (x, 1, ":", ":"), @(x) assigned (x, 1, ":", []), ...
%!         @(x) assigned (x, 1, ":", ":", ":"), @sum, @cumsum, @max, @sort, @any, @(x) x + x(:)'};
%! [a, b, c] = ndgrid ([0, 1, 3]);
%! for sides = [a(:), b(:), c(:)]'
%!   A = rand (sides');
%!   for f = uses
%!     try
%!       f{1} (A);
%!     catch
%!       fail ("f{1} (gpuArray (A))");
%!       continue;
%!     end
%!     is_growing = isequal (size (A), 0 * size (A)) && regexp (func2str (f{1}), 'assigned.*":", ');
%!     if (is_growing)
%!       raises ("warpkit:gather", "f{1} (gpuArray (A))");
%!     else
%!       agree (f{1}, {A}, 4);
%!     end
%!   end
%! end

%!test
%! A = rand (5, 6, 2);
%! agree (@(x) x(2:end-1, end:-2:1, end), {A});
%! agree (@(x) x(2:3, 5:9), {A});
%! agree (@(x) x(2:4, :, 1)(2, 3:end), {A});
%! agree (@(x) assigned (x, single (1:5), ":", 2), {A});
%! agree (@(x) assigned (x, ones (2, 3), 1:6), {A});
%! agree (@(x) assigned (x(:, :)', 1:5, 2, ":"), {A});
%! agree (@(x) assigned (x, x(1:end-1), 2:numel (x)), {A});
%! agree (@(x) assigned (x, x, numel (x):-1:1), {A});
%! agree (@(x) assigned (single (x), 0.1, 3), {A});

%!test
%! for A = {magic(4), single(1:6), (1:6)', rand(2, 3, 4), 5, 0, [], rand(1, 1, 5)}
%!   agree (@(x) x(x > 0.5), A);
%!   agree (@(x) x(x(:)' > 0.5), A);
%!   agree (@(x) x(A{1} > 0.5), A);
%!   agree (@(x) assigned (x, -1, x > 0.5), A);
%!   agree (@(x) assigned (x > 3, 0, x > 4), A);
%! end

%!test
%! G = gpuArray (magic (3));
%! raises ("Octave:index-out-of-bounds", "G(10)", "G(1, 4)", "G(1, 1, 2)", "G(2:4, 1)");
%! raises ("Octave:nonconformant-args", "G(1:2) = 1:3", "G(1:2, 1:3) = ones (3, 2)");
%! raises ("Octave:invalid-index", "G(1, 1.5)");
%! fail ("G(0)", "subscripts must be");
%! fail ("reshape (G, 2, 2)", "can't reshape 3x3 array to 2x2 array");
%! assert (gather (G), magic (3));

% Assigning into one value changes no copy, view or pending result of it.
%!test
%! A = magic (4);
%! G = gpuArray (A);
%! [copy, row, flipped, column, later] = deal (G, G(1, :), G', G(:), G + 1);
%! [holder.G, kept, closure] = deal (G, {G}, @() G);
%! G(1, :) = 0;
%! assert (nthargout (1:8, @gather, copy, row, flipped, column, later, holder.G, kept{1}, closure ()),
%!         {A, A(1, :), A', A(:), A + 1, A, A, A});
%! row(2) = -1;
%! flipped(2) = -2;
%! column(2) = -3;
%! holder.G(2) = -4;
%! kept{1}(2) = -5;
%! assigned (copy, -6, 2);
%! subsasgn (copy, substruct ("()", {2}), -7);
%! assert (nthargout (1:3, @gather, copy, holder.G(2), kept{1}(2)), {A, -4, -5});
%! [small, sums] = deal (G(2, :), G(3, :) + G(4, :));
%! G(2:3, :) = 9;
%! assert (nthargout (1:2, @gather, small, sums), {A(2, :), A(3, :) + A(4, :)});

%!test
%! total = 0;
%! for column = gpuArray (magic (3))
%!   total = total + column;
%! end
%! assert (gather (total), [15; 15; 15]);

% Random statements on a few variables, which come to share memory and pending work in every way.
%!test
%! rand ("seed", 2);
%! statements = {"A = B", "A = B + C / 2", "A = B'", "A = B(end:-1:1, :)", "A(i, :) = B(:, j)", ...
%!               "A(i, j) = A(j, i) + 1", "A(:) = B", "A = max (B, C) - max (A) / 8", "A -= 1", ...
%!               "A(2:end, :) = A(1:end-1, :) / 2", "A(B > C) = i", "A = sort (B, 2)", ...
%!               "A = reshape (B(:), 4, 4)", "A = sqrt (abs (B))", "A = B(i, :) + C(:, j)"};
%! host = {magic(4), rand(4), -rand(4), eye(4) + 0};
%! device = cellfun (@gpuArray, host, "UniformOutput", false);
%! for k = 1:1500
%!   [i, j] = deal (randi (4), randi (4));
%!   names = arrayfun (@(n) {sprintf("X{%d}", n)}, randi (4, 1, 3));
%!   code = regexprep (statements{randi (numel (statements))}, {"A", "B", "C"}, names);
%!   eval ([strrep(code, "X", "host"), "; ", strrep(code, "X", "device"), ";"]);
%!   if (rand () < 0.1)
%!     assert (gather (device{i}), host{i});
%!   end
%! end
